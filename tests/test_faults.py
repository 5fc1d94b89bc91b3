"""Faults that users of similar tools have met, where no one package's tests would show them."""

import csv
import json
import os
import subprocess
import sys
from random import Random

import numpy as np
import pandas as pd
import pytest
import tifffile

from medml.config import Config
from medml.config.load import load_config
from medml.design.wells import format_well_name
from medml.errors import MedmlError, MedmlWarning
from medml.imaging import field_quality, measure_objects
from medml.io.results import read_result
from medml.io.samples import read_samples, write_samples
from medml.schema.features import Samples
from medml.steps.distance import select_samples
from medml.steps.features import measure_batch
from medml.steps.images import list_fields
from medml.steps.labels import collect_labels
from medml.steps.preprocess import preprocess_plate
from medml.steps.segment import segment_batch
from medml.workflow import plan
from tests.studies import declare_outputs
from tests.tables import read_table

Y, X = np.mgrid[:160, :160]
NUCLEI = np.random.default_rng(0).poisson(100 + 900 * (np.hypot(Y % 32 - 16, X % 32 - 16) < 8)).astype(np.uint16)


def measure_image(directory, image, **images):
    """Call the image steps on one field, and `labels` if `images` names a label file. Returns the features."""
    (directory / "images").mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(directory / "images" / "a.tif", image)
    config, results = Config.model_validate({"images": {"path": directory / "images"} | images}), directory / "results"
    (batch,) = plan.create_plan(config, results).batches.values()
    paths = declare_outputs(results, "estimate.npz", "segments.zip", "features.parquet")
    preprocess_plate({"sources": [results / batch.sources]}, paths, config)
    segment_batch(paths | {"sources": results / batch.sources}, paths, config)
    measure_batch(paths, paths, config)
    if config.images.labels:
        outputs = declare_outputs(results / "labels", "samples.parquet", "facts.json", "attached.csv", "unmatched.csv")
        inputs = {"samples": [paths["features"]], "segments": [paths["segments"]], "fields": results / "images.csv"}
        list_fields(inputs, {"images": inputs["fields"]}, config)
        collect_labels(inputs, outputs, config)
    return read_samples(paths["features"])


def test_twelve_bit_counts_give_the_same_nuclei_and_saturation_as_integers_and_floats(tmp_path):
    image = np.minimum(4 * NUCLEI, 4095)
    integers, floats = (measure_image(tmp_path / kind, image.astype(kind)) for kind in ("uint16", "float32"))
    assert len(integers) == 25
    pd.testing.assert_frame_equal(integers.features, floats.features, check_exact=True)
    for kind in ("uint16", "float32"):
        assert field_quality(image.astype(kind))["saturation"] == (image == 4095).mean() > 0


def test_an_object_one_pixel_wide_has_finite_features():
    mask = np.zeros(NUCLEI.shape, np.int32)
    mask[5, 5:8] = 1
    table = measure_objects(mask, {"dna": NUCLEI})
    assert len(table) == 1
    assert np.isfinite(table.to_numpy(float)).all()


def test_labels_follow_their_nuclei_into_a_new_segmentation_and_orphans_are_listed(tmp_path):
    points = pd.DataFrame([("a.tif", x, y) for y in range(16, 128, 32) for x in range(16, 160, 32)])
    points = points.set_axis(["image", "x", "y"], axis=1).assign(label=list("ab") * 10)
    points.to_csv(tmp_path / "labels.csv", index=False)
    measure_image(tmp_path, NUCLEI, labels=tmp_path / "labels.csv")
    before = read_samples(tmp_path / "results/labels/samples.parquet").metadata
    assert len(before) == 20

    # Smaller objects, numbered the other way, and none for the first nucleus.
    mask = (25 - Y // 32 * 5 - X // 32) * (np.hypot(Y % 32 - 16, X % 32 - 16) < 6)
    (tmp_path / "masks").mkdir()
    tifffile.imwrite(tmp_path / "masks" / "a.tif", (mask % 25).astype(np.uint16))
    with pytest.warns(MedmlWarning, match="1 of 20 labels found no nucleus"):
        measure_image(tmp_path, NUCLEI, labels=tmp_path / "labels.csv", masks=tmp_path / "masks")
    after = read_samples(tmp_path / "results/labels/samples.parquet").metadata
    assert set(after["id"]) != set(before["id"])
    actual = zip(after["x"].round(), after["y"].round(), after["label"], strict=True)
    assert set(actual) == set(points[["x", "y", "label"]][1:].itertuples(index=False, name=None))
    assert read_result(tmp_path / "results/labels/unmatched.csv")[["x", "y"]].to_numpy().tolist() == [[16, 16]]


def write_plate_features(directory, plates, cells, width):
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(cells, width))).add_prefix("f")
    paths = [directory / f"{plate}.parquet" for plate in range(plates)]
    for path in paths:
        write_samples(Samples(pd.DataFrame({"id": [f"{path.stem}#{n}" for n in range(cells)]}), values), path)
    return paths


def test_distances_of_64000_rows_are_taken_on_a_seeded_and_stated_sample(tmp_path):
    inputs, chosen = {"samples": write_plate_features(tmp_path, 1, 64_000, 2)}, []
    for run, seed in enumerate((1, 1, 2)):
        directory = tmp_path / f"run{run}"
        outputs = declare_outputs(
            directory / "distance", "samples.parquet", table="samples.csv", sample_facts="facts.json"
        )
        select_samples(inputs, outputs, Config.model_validate({"seed": seed}))
        chosen.append(read_result(directory / "distance/samples.csv")["id"].tolist())
    assert chosen[0] == chosen[1] != chosen[2]
    assert len(chosen[0]) == Config().distance.max_samples <= 10_000
    assert any(64_000 in json.loads(path.read_text()).values() for path in directory.glob("distance/*.json"))


PEAK_MEMORY_SCRIPT = """
import sys, tracemalloc, pyarrow
from pathlib import Path
from medml.config import Config
from medml.steps.distance import select_samples
config, paths = Config.model_validate({"distance": {"max_samples": 100}}), list(map(Path, sys.argv[1:]))
outputs = {key: Path(key) for key in ("samples", "table", "sample_facts")}
tracemalloc.start()
for plates in (2, 10):
    select_samples({"samples": paths[:plates]}, outputs, config)
    print(tracemalloc.get_traced_memory()[1] + pyarrow.default_memory_pool().max_memory())
"""


def test_sampling_ten_plates_takes_no_more_memory_than_two(tmp_path):
    """In a new process, as Arrow's peak cannot be reset."""
    command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, *write_plate_features(tmp_path, 10, 10_000, 100)]
    two, ten = map(int, subprocess.check_output(command, cwd=tmp_path).split())
    assert 10_000 * 100 * 4 < ten < 1.5 * two


def test_twenty_plates_of_3456_fields_make_hundreds_of_jobs(tmp_path, monkeypatch):
    wells = [format_well_name(row, column) for row in range(16) for column in range(24)]
    (tmp_path / "images" / "p0").mkdir(parents=True)
    for name in (f"P_{well}_s{site}_w1.tif" for well in wells for site in range(1, 10)):
        (tmp_path / "images" / "p0" / name).write_bytes(b"II")
    for plate in range(1, 20):
        (tmp_path / "images" / f"p{plate}").mkdir()
        for file in (tmp_path / "images" / "p0").iterdir():
            os.link(file, tmp_path / "images" / f"p{plate}" / file.name)
    monkeypatch.setattr(plan, "read_stat_signature", lambda path: (2 * 2048**2, 0, 0))  # the size of a real field
    config = Config.model_validate({"images": {"path": tmp_path / "images"}})
    batches = plan.create_plan(config, tmp_path / "results").batches.values()
    assert sum(batch.field_count for batch in batches) == 20 * 3456
    assert 20 < len(batches) < 400  # each is segmented by one job and measured by another


def test_a_narrow_table_with_punctuation_in_its_cells_is_read_correctly_or_raises(tmp_path):
    random, path, read = Random(0), tmp_path / "table.csv", 0
    for _ in range(300):
        delimiter, width = random.choice(",;\t"), random.choice([2, 3])
        kinds = random.choices(["34", "-14,50", "big, round", "ok; fine", "x,y,z,w", "A;B;C;D"], k=width - 1)
        rows = [["id", *(random.choice([f"c{n}", f"area{n}, um"]) for n in range(1, width))]]
        rows += [[f"s{n}", *kinds] for n in range(random.choice([1, 2, 5, 30]))]
        with path.open("w", newline="") as file:
            file.write(random.choice(["", "Export of plate 3\n\n", "Screen 4, run 2\n" * (delimiter != ",")]))
            csv.writer(file, delimiter=delimiter).writerows(rows)
        try:
            table = read_table(path)
        except MedmlError as error:
            assert "could be separated by" in str(error), path.read_text()
        else:
            assert [list(table), *table.to_numpy().tolist()] == rows, path.read_text()
            read += 1
    assert read > 240


def test_a_config_copied_from_a_web_page(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text("title: a\xa0b\nimages:\n\xa0\xa0path:\xa0.\n")
    config = load_config(path)
    assert (config.title, config.images.path) == ("a\xa0b", tmp_path)
    path.write_text("```yaml\nimages: {path: .}\n```\n")
    with pytest.raises(MedmlError, match="backticks"):
        load_config(path)

"""Labels and variables from the plate map do not depend on how the nuclei are divided into batches."""

import pandas as pd
import pytest

from medml.config.load import validate_config
from medml.io.samples import write_samples
from medml.schema.features import Samples
from medml.steps.labels import select_labeled_samples


def write_shards(directory, shards):
    """Write a file per list of (plate, well) pairs, with one nucleus per pair."""
    paths = [directory / f"{index}.parquet" for index in range(len(shards))]
    for path, wells in zip(paths, shards, strict=True):
        metadata = pd.DataFrame(wells, columns=["plate", "well"], dtype="str")
        metadata.insert(0, "id", metadata["plate"] + "/" + metadata["well"])
        write_samples(Samples(metadata, pd.DataFrame({"area": 1.0}, metadata.index)), path)
    return paths


def make_config(directory, **settings):
    (directory / "map.csv").write_text("plate,well,kind\nfirst,A01,dead\nfirst,A02,alive\n")
    return validate_config({"images": {"path": "."}, "platemap": "map.csv"} | settings, directory, "config")


@pytest.mark.parametrize(
    "other_shard",
    [[("second", "A01"), ("second", "A02")], [("first", "B01")], []],
    ids=["unmapped_plate", "unmapped_wells", "no_nuclei"],
)
def test_shard_without_mapped_wells_gets_no_labels(tmp_path, other_shard):
    paths = write_shards(tmp_path, [[("first", "A01"), ("first", "A02")], other_shard])
    samples, _ = select_labeled_samples(paths, make_config(tmp_path, train={"label": "kind"}), None)
    assert samples.metadata.set_index("id")["label"].to_dict() == {"first/A01": "dead", "first/A02": "alive"}


def test_labeled_nuclei_of_an_unmapped_plate_get_no_variables(tmp_path):
    paths = write_shards(tmp_path, [[("first", "A01")], [("second", "A01")]])
    (tmp_path / "labels.csv").touch()
    config = make_config(tmp_path, images={"path": ".", "labels": "labels.csv"})
    labels_by_id = pd.DataFrame({"image": "a.tif", "x": 0.0, "y": 0.0, "label": "mitotic"}, ["second/A01"])
    assert select_labeled_samples(paths, config, labels_by_id)[0].metadata["kind"].tolist() == [""]


def test_profiles_of_a_repeated_plate_keep_their_labels(tmp_path):
    """The design has joined the plate map to them, under the name that the repeats share."""
    plates = ["first (replicate 1)", "first (replicate 2)", "second (replicate 1)"]
    metadata = pd.DataFrame({"id": plates, "plate": plates, "well": "A01", "kind": ["dead", "dead", "alive"]})
    write_samples(Samples(metadata, pd.DataFrame({"area": 1.0}, metadata.index)), tmp_path / "wells.parquet")
    config = make_config(tmp_path, train={"label": "kind", "unit": "well"})
    config.platemap.path.write_text("plate,well,kind\nfirst,A01,dead\nsecond,A01,alive\n")
    samples, _ = select_labeled_samples([tmp_path / "wells.parquet"], config, None)
    assert samples.metadata["label"].tolist() == ["dead", "dead", "alive"]

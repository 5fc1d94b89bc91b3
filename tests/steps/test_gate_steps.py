"""Gates, filters and given cells in the design stage and in the steps."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile

from medml.cli.check import check_study
from medml.config.load import load_config, validate_config
from medml.errors import MedmlError
from medml.io.layouts import scan_images
from medml.io.plate_estimates import PlateEstimate, write_plate_estimate
from medml.io.predictions import write_predictions
from medml.io.samples import read_samples
from medml.simulate import write_assay
from medml.steps.cell_readouts import aggregate_cells
from medml.steps.design import StudyDesign
from medml.steps.features import measure_batch
from medml.steps.gates import apply_gates
from medml.steps.profiles import build_profiles
from medml.steps.segment import segment_batch
from tests import studies

IMAGES = {"path": "images", "channels": {"dna": "1", "actin": "2", "h2ax": "3"}}


class NamedPaths(dict):
    """A path in `directory` for any output."""

    def __init__(self, directory, **paths):
        super().__init__(paths)
        self.directory = directory

    def __missing__(self, name):
        return self.setdefault(name, self.directory / name)


@pytest.fixture(scope="module")
def assay(tmp_path_factory):
    write_assay(directory := tmp_path_factory.mktemp("assay"), replicates=1, side_count=2)
    return directory


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gates": {"a": "h2ax_lightnes > auto"}}, "gates.a: .* Did you mean 'h2ax_lightness'"),
        ({"gates": {"a": "b", "b": "not a"}}, "cycle"),
        ({"gates": {"a": "area >> 1 and"}}, "gates.a: .*syntax"),
        ({"gates": {"a": "predicted == x"}}, "needs a model"),
        ({"gates": {"a": "area_um2 > 3"}}, "images.pixel_size"),
        ({"gates": {"a": "area > percentile(99)"}}, "negative controls"),
        ({"gates": {"a b": "area > 1"}}, "'a b' becomes part"),
        ({"gates": {"s": "area > 1"}, "cell_cycle": "true"}, "cell_cycle defines"),
        ({"cell_cycle": "content"}, "cell_cycle: there is no feature"),
        ({"profiles": {"filter": "not dead"}, "platemap": "platemap.csv"}, "profiles.filter: there is no"),
        ({"segment": {"cells": "actn"}}, "segment.cells: .* Did you mean 'actin'"),
        ({"segment": {"spots": {"foci": "gfp"}}}, "segment.spots.foci: the images have no channel"),
        ({"segment": {"spots": {"foci": {"within": "cell"}}}}, "segment.spots.foci: needs a channel"),
        ({"segment": {"spots": {"foci": {"channel": "h2ax", "within": "cell"}}}}, "requires segment.cells"),
        ({"images": IMAGES | {"masks": {"cels": "images"}}}, "images.masks.cels: unknown key"),
    ],
)
def test_check_raises_before_segmenting(assay, monkeypatch, settings, message):
    monkeypatch.setattr("medml.cli.check.images.estimate_plate", lambda *_: pytest.fail("segmented"))
    with pytest.raises(MedmlError, match=message):
        check_study(studies.write_config(assay, {"images": IMAGES} | settings))


def test_given_cells_and_spots_of_the_whole_field(tmp_path):
    nuclei, cells, signal = np.zeros((3, 64, 64), np.uint16)
    nuclei[10:20, 10:20], nuclei[40:50, 40:50], cells[5:25, 5:30], cells[35:60, 35:60] = 1, 2, 8, 3
    for y, x in ((15, 26), (4, 50), (55, 55), (45, 45)):
        signal += (900 * np.exp(-(np.hypot(*np.mgrid[-y : 64 - y, -x : 64 - x]) ** 2) / 4)).astype(np.uint16)
    for name, image in {"images/a_dna": nuclei, "images/a_fish": signal, "n/a_dna": nuclei, "c/a_dna": cells}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        tifffile.imwrite(tmp_path / f"{name}.tif", image)
    images = {"path": "images", "pattern": r"_(?P<channel>\w+)\.tif", "channels": {"dna": "dna", "fish": "fish"}}
    images |= {"masks": {"nuclei": "n", "cells": "c"}, "pixel_size": 0.5}
    spots = {each: {"channel": "fish", "within": each, "size": 3, "threshold": 99} for each in ("cytoplasm", "field")}
    config = validate_config({"images": images, "segment": {"spots": spots}}, tmp_path, "config")
    paths = NamedPaths(tmp_path, estimate=tmp_path / "estimate.npz")
    write_plate_estimate(PlateEstimate("", 12, {}), paths["estimate"])
    paths["sources"].write_text(json.dumps(scan_images(config.images).sources))
    segment_batch(paths, paths, config)
    measure_batch(paths, paths, config)
    table = pd.read_parquet(paths["features"])
    columns = ["cell_area", "cell_area_um2", "cytoplasm_count", "field_count"]
    assert table[columns].to_numpy().tolist() == [[500, 125, 1, 2], [625, 156.25, 1, 2]]
    assert "cell_area_um2" not in read_samples(paths["features"]).features
    found = pd.read_parquet(paths["spots"]).query("name == 'cytoplasm'")
    assert found[["id", "x", "y"]].round().to_numpy().tolist() == [["a_dna.tif#1", 26, 15], ["a_dna.tif#2", 55, 55]]


def test_table_gates_filter_and_readouts_equal_pandas(tmp_path):
    changes = {
        "gates": {"bright": "glow > percentile(80)", "elongated": "predicted == long and p_long > 0.5"},
        "profiles.filter": "width > 9 and well != A05",
        "screen.readouts": ["fraction_bright", "fraction_elongated", "mean_grain"],
    }
    config = load_config(studies.update_config(studies.write_table_study(tmp_path), changes))
    design, cells = StudyDesign(config), pd.read_csv(tmp_path / "cells.csv")
    assert design.readouts == changes["screen.readouts"]
    lists = {name: [tmp_path / name] for name in ("flags", "filter", "drift")} | {"predictions": [tmp_path / "p.csv"]}
    paths = NamedPaths(tmp_path, samples=[design.source_files["features"]], **lists)
    is_long = cells["grain"] > 10
    predictions = {"predicted": np.where(is_long, "long", "round"), "p_long": 0.9 * is_long, "p_round": 0.1}
    predictions = pd.DataFrame(predictions | {"unfamiliar": False, "out_of_fold": False})
    write_predictions(cells[["id"]], predictions, paths["predictions"][0])
    paths["drift"][0].write_text(json.dumps({"model": {"classes": ["long", "round"]}}))
    apply_gates(paths, paths, config, has_controls=True)
    build_profiles(paths, paths, config)
    aggregate_cells(paths, paths, config)

    threshold = cells["glow"][cells["well"] <= "A04"].quantile(0.8)
    cells = cells.assign(
        fraction_bright=cells["glow"] > threshold, fraction_elongated=is_long, mean_grain=cells["grain"]
    )
    assert pd.read_csv(paths["thresholds"]).set_index("feature")["threshold"]["glow"] == pytest.approx(threshold)
    wells = cells.query("width > 9 and well != 'A05'").groupby("well")
    readouts = pd.read_parquet(paths["readouts"]).set_index("well")[design.readouts]
    pd.testing.assert_frame_equal(readouts, wells[design.readouts].mean())
    counts = pd.read_parquet(paths["layout"]).set_index("well")["count"]
    assert counts.to_dict() == wells.size().to_dict() | {"A05": 0}
    assert np.allclose(pd.read_parquet(paths["raw"])["glow"].dropna(), wells["glow"].median())

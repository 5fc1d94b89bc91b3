"""Screening studies through real Snakemake, on simulated tables and a few simulated images."""

import json
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import tifffile
import yaml

from medml.config import Config
from medml.design.wells import format_well_name
from medml.errors import MedmlWarning
from medml.io.samples import read_samples, write_samples
from medml.schema.features import Samples
from medml.steps.profiles import build_profiles
from medml.steps.screen import call_hits
from medml.steps.wells import read_image_wells
from tests.studies import declare_outputs


@pytest.fixture(scope="module")
def run_study(medml):
    def write_and_run(directory, config, step="screen", status=0, **tables):
        for name, table in tables.items():
            table.to_csv(directory / f"{name}.csv", index=False)
        (directory / "config.yaml").write_text(yaml.safe_dump(config))
        return medml("run", directory / "config.yaml", step, "--cores", 1, status=status)

    return write_and_run


def read_screen_table(directory, name):
    return pd.read_csv(directory / "results" / "screen" / f"{name}.csv", dtype={"plate": str})


def read_warnings(directory):
    return " ".join(json.loads((directory / "results" / "run.json").read_text())["warnings"])


@pytest.fixture(scope="module")
def sirna_screen(tmp_path_factory, run_study):
    """A per-cell screen. All siRNAs of ARREST and one of OFFTARGET increase mitosis. Plate 3 has no controls."""
    directory, rng = tmp_path_factory.mktemp("sirna"), np.random.default_rng(0)
    genes = [gene for gene in ("ARREST", "OFFTARGET", "C", "D", "E", "F") for _ in range(3)]
    platemap = pd.DataFrame({"Gene Symbol": [*genes, *[""] * 10], "siRNA": [*"abc" * 6, *[""] * 10]})
    platemap["Control Type"] = [""] * 18 + ["negative control"] * 6 + ["positive control"] * 3 + [""]
    platemap["well"] = [format_well_name(*divmod(number, 6)) for number in range(28)]
    fractions = np.array([0.4] * 4 + [0.05] * 20 + [0.6] * 3 + [0.05] * 2)
    wells = [
        pd.DataFrame({"plate": plate, "well": well, "mitotic": rng.random(rng.poisson(80)) < fraction})
        for plate in ("007", "7", "3")
        for well, fraction in zip([*platemap["well"], "H12"], fractions, strict=True)
    ]
    cells = pd.concat(wells, ignore_index=True).query("plate != '3' or not well.str.startswith('D')")
    cells = cells[
        (cells["plate"] != "7") | (cells["well"] != "B01") | (cells.groupby(["plate", "well"]).cumcount() < 5)
    ]
    cells["lightness"], cells["area"] = rng.normal(10 + 10 * cells["mitotic"]), rng.normal(200, 20, len(cells))
    cells["phase"] = np.where(rng.random(len(cells)) < 0.05, np.where(cells["mitotic"], "mitosis", "interphase"), "")
    config = {
        "table": {"path": "cells.csv", "label": "phase"},
        "platemap": "map.csv",
        "train": {"models": ["lda"]},
        "screen": {"exclude": "exclusions.csv"},
    }
    exclusions = pd.DataFrame({"plate": ["007"], "well": ["c1"], "reason": ["bubble"]})
    run_study(directory, config, cells=cells.drop(columns="mitotic"), map=platemap, exclusions=exclusions)
    return directory, cells, config


def test_all_cells_and_wells_are_listed_with_their_status(sirna_screen):
    directory, cells, _ = sirna_screen
    wells, truth = read_screen_table(directory, "wells").set_index(["plate", "well"]), cells.groupby(["plate", "well"])
    assert wells["count"].to_dict() == truth.size().to_dict()
    np.testing.assert_allclose(wells["fraction_mitosis"], truth["mitotic"].mean())
    assert wells["status"][[("007", "C01"), ("7", "B01"), ("3", "A01"), ("7", "H12")]].tolist() == [
        "excluded: bubble",
        "few cells",
        "unscorable",
        "ok",
    ]
    assert "H12" in read_warnings(directory)


def test_simulated_gene_is_the_only_hit(sirna_screen):
    hits = (
        read_screen_table(sirna_screen[0], "hits")
        .query("hit and readout == 'fraction_mitosis'")
        .set_index("Gene Symbol")
    )
    assert list(hits.index) == ["ARREST"]
    assert hits.loc["ARREST", ["reagents", "agreeing", "wells"]].tolist() == [3, 3, 6]
    assert hits.loc["ARREST", "effect"] == pytest.approx(0.35, abs=0.06)


def test_plate_without_controls_is_unscorable(sirna_screen):
    plates = read_screen_table(sirna_screen[0], "plates").query("readout == 'fraction_mitosis'").set_index("plate")
    assert plates["status"].to_dict() == {"007": "ok", "7": "ok", "3": "unscorable"}
    assert (plates["ssmd"][["007", "7"]] > 3).all()
    assert "score plate 3" in read_warnings(sirna_screen[0])


def test_unknown_readout_raises_without_rerunning_profiles(sirna_screen, run_study):
    directory, _, config = sirna_screen
    mtime_ns = (directory / "results" / "profiles" / "wells.parquet").stat().st_mtime_ns
    misspelled = config | {"screen": config["screen"] | {"readouts": ["fraction_mitosys"]}}
    assert "fraction_mitosis" in run_study(directory, misspelled, status=2).stderr
    run_study(directory, config)
    assert (directory / "results" / "profiles" / "wells.parquet").stat().st_mtime_ns == mtime_ns


def test_dose_series_over_time_from_per_well_table(tmp_path, run_study):
    doses = [0, 0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30]
    rows = [
        (format_well_name(row, column), "AB"[row % 2], dose) for row in range(6) for column, dose in enumerate(doses)
    ]
    platemap = pd.DataFrame(rows, columns=["well", "compound", "dose"])
    wells, rng = platemap.merge(pd.Series([2, 10, 24], name="time"), how="cross"), np.random.default_rng(0)
    is_active = (wells["compound"] == "A") & (wells["time"] == 10)
    wells["signal"] = rng.normal(5 * is_active * wells["dose"] / (wells["dose"] + 0.5), 0.2)
    wells["Cell count"] = rng.poisson(200, len(wells))
    config = {"table": {"path": "wells.csv"}, "platemap": "map.csv"}
    run_study(tmp_path, config, wells=wells.drop(columns=["compound", "dose"]), map=platemap)

    hits = read_screen_table(tmp_path, "hits").query("hit")
    assert hits[["compound", "readout", "time"]].to_numpy().tolist() == [["A", "signal", 10]]
    curve = read_screen_table(tmp_path, "curves").set_index(["compound", "readout"]).loc[("A", "signal")]
    assert (curve["direction"], curve["status"]) == ("rising", "ok")
    assert 0.35 < curve["ec50_low"] < curve["ec50"] < curve["ec50_high"] < 0.7
    assert read_screen_table(tmp_path, "wells")["time"][:3].tolist() == [2, 10, 24]
    assert read_screen_table(tmp_path, "wells")["count"].sum() == wells["Cell count"].sum()


def test_empty_wells_are_kept_and_unreadable_field_is_not_cell_loss(tmp_path, run_study):
    (tmp_path / "images").mkdir()
    y, x = np.mgrid[:160, :160]
    nuclei = 900 * (np.hypot(y % 32 - 16, x % 32 - 16) < 7)
    for column in range(1, 7):
        for site in (1, 2):
            image = np.random.default_rng([column, site]).poisson(100 + nuclei * (column != 6)).astype(np.uint16)
            tifffile.imwrite(tmp_path / "images" / f"P_A0{column}_s{site}.tif", image)
    (tmp_path / "images" / "P_A05_s2.tif").write_bytes(b"II*\0")
    platemap = pd.DataFrame(
        {"well": [f"A{column}" for column in range(1, 7)], "drug": [*["DMSO"] * 4, "inert", "lethal"]}
    )
    config = {"images": {"path": "images"}, "platemap": "map.csv", "features": {"families": ["shape"]}}
    run_study(tmp_path, config | {"screen": {"readouts": ["count"]}}, map=platemap)

    wells = read_screen_table(tmp_path, "wells")
    assert wells["count"].tolist() == [50, 50, 50, 50, 25, 0]
    assert wells["fields"].tolist() == [2, 2, 2, 2, 1, 2]
    hits = read_screen_table(tmp_path, "hits").set_index("drug")
    assert hits["cell_loss"].to_dict() == {"lethal": 1, "inert": 0}
    assert hits["hit"].to_dict() == {"lethal": True, "inert": False}


def test_mechanisms_of_real_compounds_are_classified_from_profiles(tmp_path, run_study, reference):
    data_directory = reference / "profiles" / "bbbc021_profiles"
    config = {
        "table": {"path": str(data_directory / "per_well_mean.csv.gz")},
        "platemap": str(data_directory / "platemap.csv"),
        "train": {"label": "moa", "unit": "treatment", "models": [{"knn": {"k": 1, "metric": "pearson"}}]},
        "cv": {"group": "compound", "folds": "leave_one_out"},
    }
    run_study(tmp_path, config, "cv")
    predictions = pd.read_csv(tmp_path / "results" / "cv" / "predictions.csv").query("model == 'knn'")
    assert len(predictions) == 103
    assert (predictions["label"] == predictions["predicted"]).mean() >= 0.85


def test_memory_does_not_grow_with_the_number_of_plates(tmp_path):
    wells = [format_well_name(0, column) for column in range(4)]
    pd.DataFrame({"well": wells, "drug": ["DMSO", "DMSO", "a", "b"]}).to_csv(tmp_path / "map.csv", index=False)
    features = pd.DataFrame(np.random.default_rng(0).normal(size=(40_000, 10))).add_prefix("f")
    paths = [tmp_path / f"{plate}.parquet" for plate in range(8)]
    for path in paths:
        cells = pd.DataFrame({"id": "", "plate": path.stem, "well": np.repeat(wells, 10_000)})
        write_samples(Samples(cells, features), path)
    config = Config.model_validate({"images": {"path": tmp_path}, "platemap": {"path": tmp_path / "map.csv"}})
    tables = (
        "wells.parquet",
        "treatments.parquet",
        "raw.parquet",
        "layout.parquet",
        "baselines.csv",
        "excluded_fields.csv",
    )
    outputs, peaks = declare_outputs(tmp_path / "profiles", *tables, "facts.json"), []
    for plates in (paths[:1], paths):
        fields = pd.DataFrame([(path.stem, well, "ok") for path in plates for well in wells])
        fields.to_csv(tmp_path / "images.csv", header=["plate", "well", "status"], index=False)
        tracemalloc.start()
        with warnings.catch_warnings(action="ignore"):
            build_profiles({"samples": plates, "fields": tmp_path / "images.csv"}, outputs, config)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert features.memory_usage().sum() < peaks[1] < 1.5 * peaks[0]


def test_colliding_column_names_are_prefixed_in_result_files(tmp_path):
    wells = pd.DataFrame({"well": [format_well_name(0, column) for column in range(8)]})
    platemap = wells.assign(effect=["DMSO"] * 4 + list("aabb"), status="x", area="y", z_area="z")
    platemap.to_csv(tmp_path / "map.csv", index=False)
    features = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 2)), columns=["area", "fields"])
    write_samples(Samples(wells.assign(id=wells["well"]), features), tmp_path / "wells.parquet")
    paths = {"table": {"path": tmp_path / "map.csv"}, "platemap": {"path": tmp_path / "map.csv"}}
    config = Config.model_validate(paths | {"screen": {"by": "effect"}})
    parquet_files = ("wells.parquet", "treatments.parquet", "raw.parquet", "layout.parquet")
    profiles = declare_outputs(
        tmp_path / "profiles", *parquet_files, "baselines.csv", "excluded_fields.csv", "facts.json"
    )
    tables = ("wells", "plates", "hits", "reagents", "conditions", "curves", "curve_points", "noise")
    outputs = declare_outputs(tmp_path / "screen", *(f"{name}.csv" for name in tables), "facts.json")
    build_profiles({"samples": [tmp_path / "wells.parquet"]}, profiles, config)
    call_hits(profiles, outputs, config)

    raw = read_samples(profiles["raw"])
    assert list(raw.metadata)[4:] == ["effect", "platemap_status", "platemap_area", "z_area"]
    assert list(raw.features) == ["area", "median_fields"]
    assert list(pd.read_csv(outputs["wells"]))[3:7] == ["effect", "platemap_status", "platemap_area", "platemap_z_area"]
    assert set(pd.read_csv(outputs["hits"])["platemap_effect"]) == {"a", "b"}


def test_single_table_of_class_counts_with_repeated_plates(tmp_path, run_study):
    rng, genes = np.random.default_rng(0), ["scrambled"] * 6 + [f"G{index}" for index in range(18)]
    layout = pd.DataFrame({"plate": 1, "well": [format_well_name(*divmod(index, 6)) for index in rng.permutation(24)]})
    layout = layout.assign(gene=genes, role=["negative"] * 6 + ["sample"] * 18)
    wells = layout.merge(pd.Series([1, 2], name="replicate"), how="cross")
    wells["mitotic"] = rng.binomial(400, wells["gene"].map({"G1": 0.4, "G2": 0.01}).fillna(0.1))
    wells["interphase"] = 400 - wells["mitotic"]
    table = {"path": "wells.csv", "class_counts": ["interphase", "mitotic"]}
    run_study(tmp_path, {"table": table, "screen": {"direction": "up", "readouts": ["fraction_mitotic"]}}, wells=wells)

    (hit,) = read_screen_table(tmp_path, "hits").query("hit").itertuples()
    well = layout.set_index("gene")["well"]["G1"]
    assert (hit.gene, hit.evidence, hit.count) == ("G1", "confirmed", 400)
    assert hit.source_wells == f"1 (replicate 1)/{well}; 1 (replicate 2)/{well}"
    assert hit.percent_of_control == pytest.approx(400, rel=0.15)


def test_blurred_field_is_excluded_from_its_well_and_listed(tmp_path):
    fields = pd.DataFrame({"plate": "P", "well": np.repeat(["A01", "A02", "A03", "A04"], 2), "site": [1, 2] * 4})
    fields = fields.assign(image=fields.index.astype(str), time="", status="ok", objects=30, saturation=0.0, focus=1.0)
    fields.loc[5, "focus"], fields.loc[[6, 7], "focus"] = 0.2, 0.3
    fields.to_csv(tmp_path / "images.csv", index=False)
    cells = fields.loc[fields.index.repeat(30)].reset_index(drop=True)
    metadata = cells[["image", "plate", "well", "site", "time"]].astype("str").assign(id="")
    write_samples(Samples(metadata, pd.DataFrame({"area": 100 / cells["focus"]})), tmp_path / "cells.parquet")
    inputs = {"samples": [tmp_path / "cells.parquet"], "fields": tmp_path / "images.csv"}
    with pytest.warns(MedmlWarning, match="3 blurred or saturated fields"):
        wells = read_image_wells(inputs, Config.model_validate({"images": {"path": tmp_path}}))
    assert wells.counts["fields"].tolist() == [2, 2, 1, 0]
    np.testing.assert_array_equal(wells.features["area"], [100, 100, 100, np.nan])
    assert wells.excluded_fields["image"].tolist() == ["5", "6", "7"]
    assert wells.exclusions.ne("").tolist() == [False, False, False, True]

"""The step `export`: results in the formats of pycytominer, Prism and ImageJ."""

from pathlib import Path

import pandas as pd

from medml.config import Config
from medml.design.names import resolve_name_collision
from medml.errors import warn
from medml.io.exports.prism import pivot_replicates
from medml.io.exports.pycytominer import format_profiles
from medml.io.results import read_result, write_table
from medml.io.samples import read_samples
from medml.schema.fields import FIELD_KEY
from medml.screen.curves import select_curve_points
from medml.screen.dose_response import MIN_DOSE_COUNT
from medml.steps.files import Paths, read_class_names, read_json
lazy from medml.io.exports.imagej import write_rois
lazy from medml.io.images import get_mask_name
lazy from medml.io.segments import read_masks


def export_profiles(inputs: Paths, outputs: Paths, config: Config, has_nuclei: bool = False) -> None:
    dose = read_json(inputs["facts"])["design"]["dose"]
    profiles = format_profiles(read_samples(inputs["raw"]), pd.read_parquet(inputs["layout"]), dose, has_nuclei)
    profiles.to_parquet(outputs["profiles"], index=False)


def export_dose_response(inputs: Paths, outputs: Paths, config: Config) -> None:
    """Export the points of each fitted curve. Its title has the columns of screen/curves.csv that identify it."""
    names = list(read_result(inputs["curves"], max_rows=0))
    curves, points = read_result(inputs["curves"], names), read_result(inputs["points"], ["readout"])
    if curves.empty:
        warn(f"export/dose_response.csv is empty: no treatment has {MIN_DOSE_COUNT} doses.")
    factors = names[names.index("wells") + 1 :]
    parts = curves[[*names[: names.index("readout")], *factors, "time", "readout", "unit"]].to_numpy()
    titles = [", ".join(dict.fromkeys(filter(None, row[:-1]))) + (row[-1] and f" (dose in {row[-1]})") for row in parts]
    selected = select_curve_points(points, zip(curves["readout"], curves["series"].astype(int), strict=True))
    points = pd.concat([wells.assign(title=title) for title, wells in zip(titles, selected, strict=True)] or [points])
    write_table(pivot_replicates(points), outputs["dose_response"])


def export_rois(inputs: Paths, outputs: Paths, config: Config) -> None:
    """Write a ROI set for each field with nuclei. `inputs["predictions"]` are named like their batches' segments."""
    outputs["rois"].mkdir()
    predictions = {Path(path).stem: path for path in inputs["predictions"]}
    class_names = read_class_names(inputs)
    file_names: set[str] = set()
    for segments in inputs["segments"]:
        classes = {}
        if class_names:
            nuclei = pd.read_parquet(predictions[Path(segments).stem], columns=[*FIELD_KEY, "object", "predicted"])
            classes = {key: rows.set_index("object")["predicted"].to_dict() for key, rows in nuclei.groupby(FIELD_KEY)}
        for field, label_image in read_masks([segments]):
            if field.objects:
                stem = get_mask_name(field).removesuffix(".tif").replace("/", "_")
                file_names.add(name := resolve_name_collision(f"{stem}.zip", file_names, "_"))
                write_rois(outputs["rois"] / name, label_image, classes.get(field.key, {}), class_names)

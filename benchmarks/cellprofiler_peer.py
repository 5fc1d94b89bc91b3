"""Runs in CellProfiler's Python 3.9, and prints CPU seconds.

`propagate FIELD.npz` times centrosome's propagation. `pipeline DIRECTORY FAMILIES` times every module of a Cell
Painting pipeline on the five-stain field in DIRECTORY, from reading the files on. Writing the tables is not timed.
"""

import sys
import time
from importlib import import_module
from pathlib import Path

import numpy as np

STAINS = ("dna", "agp", "er", "mito", "rna")
COMPARTMENTS = ["Nuclei", "Cells", "Cytoplasm"]


def time_propagation(path):
    from centrosome.propagate import propagate

    field = np.load(path)
    image, nuclei, mask = field["image"] / field["image"].max(), field["nuclei"], field["mask"]
    start = time.process_time()
    propagate(image, nuclei, mask, 0.05)
    return time.process_time() - start


def build_pipeline(directory, has_all_families):
    from cellprofiler_core.pipeline import Pipeline

    pipeline = Pipeline()

    def add_module(name, **settings):
        package = "cellprofiler_core" if name == "LoadData" else "cellprofiler"
        module = getattr(import_module(f"{package}.modules.{name.lower()}"), name)()
        for key, value in settings.items():
            getattr(module, key).value = ", ".join(value) if isinstance(value, list) else value
        module.set_module_num(len(pipeline.modules()) + 1)
        pipeline.add_module(module)
        return module

    paths = [str(next(directory.glob(f"*_{stain}.tif"))) for stain in STAINS]
    listing = Path("files.csv").absolute()
    listing.write_text(",".join(f"URL_{stain}" for stain in STAINS) + "\n" + ",".join(f"file:{each}" for each in paths))
    add_module("LoadData", csv_directory=f"Elsewhere...|{listing.parent}", csv_file_name=listing.name)
    add_module(
        "IdentifyPrimaryObjects", x_name="dna", y_name="Nuclei", size_range=(15, 120), exclude_border_objects=False
    )
    add_module("IdentifySecondaryObjects", x_name="Nuclei", y_name="Cells", image_name="agp", method="Propagation")
    names = {"primary_objects_name": "Nuclei", "secondary_objects_name": "Cells", "subregion_objects_name": "Cytoplasm"}
    add_module("IdentifyTertiaryObjects", **names)
    lists = {"images_list": list(STAINS), "objects_list": COMPARTMENTS}
    add_module("MeasureObjectSizeShape", objects_list=COMPARTMENTS, calculate_zernikes=has_all_families)
    add_module("MeasureObjectIntensity", **lists)
    add_module("MeasureTexture", images_or_objects="Objects", **lists)
    others = dict.fromkeys(["do_all", "do_manders", "do_rwc", "do_overlap", "do_costes"], False)
    add_module("MeasureColocalization", images_or_objects="Within objects", **others, **lists)
    if has_all_families:
        add_module("MeasureGranularity", wants_objects=True, **lists)
        radial = add_module("MeasureObjectIntensityDistribution", images_list=list(STAINS))
        for index, name in enumerate(COMPARTMENTS):
            if index:
                radial.add_object()
            radial.objects[index].object_name.value = name
    add_module("ExportToSpreadsheet", directory=f"Elsewhere...|{Path.cwd()}", wants_overwrite_without_warning=True)
    return pipeline


def time_pipeline(directory, families):
    from cellprofiler_core import preferences
    from cellprofiler_core.utilities import java

    preferences.set_headless()
    java.start_java()
    try:
        measurements = build_pipeline(Path(directory), families == "all").run()
        names = measurements.get_feature_names("Image")
        assert measurements["Image", "Count_Cytoplasm", 1] > 0
        return sum(measurements["Image", name, 1] for name in names if name.startswith("ExecutionTime_"))
    finally:
        java.stop_java()


if __name__ == "__main__":
    print({"propagate": time_propagation, "pipeline": time_pipeline}[sys.argv[1]](*sys.argv[2:]))

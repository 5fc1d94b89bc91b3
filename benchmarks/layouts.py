"""The time to group a screen's files into fields."""

import time
from itertools import product
from pathlib import Path

from benchmarks.harness import print_table
from medml.config.images import Images
from medml.design.wells import format_well_name
from medml.io.layouts import scan_images

TEMPLATES = {
    "ImageXpress": "plate{plate}_{well}_s{site}_w1.tif",
    "No vendor": "run-{well}-site{site}-DAPI.tif",
    "Micro-Manager OME sets": "plate{plate}_MMStack_{well}-Site_{site}.ome.tif",
}


def time_scanning() -> None:
    """Grouping files into fields.

    CPU seconds of `scan_images` on plates of 3,456 fields, with `pattern: auto`. It lists the files and opens none.
    """
    rows = []
    for title, template in TEMPLATES.items():
        seconds = []
        for plate in range(1, 21):
            directory = Path(title, f"plate{plate}")
            directory.mkdir(parents=True)
            for row, column, site in product(range(16), range(24), range(1, 10)):
                (directory / template.format(plate=plate, well=format_well_name(row, column), site=site)).touch()
            if plate in (5, 20):
                start = time.process_time()
                scan_images(Images(path=directory.parent))
                seconds.append(f"{time.process_time() - start:.2f}")
        rows.append([title, *seconds])
    print_table(["Names", "5 plates", "20 plates"], rows)

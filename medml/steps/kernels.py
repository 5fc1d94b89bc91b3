"""compile_kernels: fills numba's cache before the image steps."""

import numpy as np

from medml.config import Config
from medml.imaging import apply_flat_field, segment_cells, segment_nuclei, subtract_background
from medml.imaging.measure import measure_columns
from medml.steps.files import Paths, write_json


def compile_kernels(inputs: Paths, outputs: Paths, config: Config) -> None:
    """Compile and cache every kernel once, so that parallel jobs do not each compile them."""
    rows, columns = np.mgrid[-20:20, -30:30]
    touching_pair = np.hypot(rows, abs(columns) - 7) < 8
    labels = segment_nuclei(touching_pair, 16.0)
    segment_nuclei(touching_pair, 8.0)  # upsampled, which reaches the remaining kernels
    image = subtract_background(apply_flat_field(touching_pair, None), labels, 16.0)
    measure_columns(labels, {"dna": image, "other": image})
    segment_cells(image, labels, 16.0)
    write_json({"compiled": True}, outputs["kernels"])

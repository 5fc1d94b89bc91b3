"""The argument of functions that take one channel or several."""

from collections.abc import Sequence

import numpy as np

from medml.imaging.filters import convert_to_float32

type Images = np.ndarray | Sequence[np.ndarray]


def convert_to_planes(images: Images) -> list[np.ndarray]:
    """Return one 2-D array, or each of a sequence of them, as a list of float32 planes."""
    return [convert_to_float32(image) for image in ([np.asarray(images)] if np.ndim(images[0]) == 1 else images)]

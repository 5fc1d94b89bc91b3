"""The three public sets, all CC0, and their split. `python -m training.datasets IMAGES ARCHIVE` packs them."""

import csv
import sys
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

SET_NAMES = ("dsb2018_fluo", "bbbc039", "kromp_nuclei")
MAX_DIAMETER = 40  # pixels: images of larger nuclei are downsampled


class Field(NamedTuple):
    image: np.ndarray  # float32, about 0 in the background and 1 in nuclei
    labels: np.ndarray
    diameter: float


def list_images(directory: Path, *, held_out: bool) -> list[Path]:
    """Return the training or the held-out images of a set: its official split, or else one image in four."""
    paths = sorted((directory / "images").iterdir())
    with (directory / "images.csv").open() as file:
        validation_names = {row["name"] for row in csv.DictReader(file) if row.get("split") == "validation"}
    held_out_names = validation_names or {path.stem for path in paths[1::4]}
    return [path for path in paths if (path.stem in held_out_names) == held_out]


def read_annotated_image(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the image at `path` and its label image."""
    image, labels = (
        cv2.imread(str(path.parents[1] / kind / path.name), cv2.IMREAD_ANYDEPTH) for kind in ("images", "masks")
    )
    assert image is not None and labels is not None, f"Cannot read {path} or its mask."
    return image, labels


def measure_diameter(labels: np.ndarray) -> float:
    """Return the equivalent diameter of the object that contains the median foreground pixel, by area."""
    areas = np.bincount(labels.ravel())
    return float(2 * np.sqrt(np.median(areas[labels[labels > 0]]) / np.pi))


def pack_sets(image_directory: Path, archive_path: Path) -> None:
    """Write the training images that have nuclei to one archive."""
    arrays = {}
    for name in SET_NAMES:
        for path in list_images(image_directory / name, held_out=False):
            image, labels = read_annotated_image(path)
            if not labels.any():
                continue
            scale = min(1, MAX_DIAMETER / measure_diameter(labels))
            size = [round(scale * side) for side in image.shape[::-1]]
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
            labels = cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
            arrays[f"{name}/{path.stem}"] = np.stack([image, labels]).astype(np.uint16)
    np.savez_compressed(archive_path, allow_pickle=False, **arrays)


def load_sets(archive_path: Path) -> list[list[Field]]:
    """Return the fields of each set, in the order of SET_NAMES."""
    sets: dict[str, list[Field]] = {name: [] for name in SET_NAMES}
    with np.load(archive_path) as archive:
        for key, (image, labels) in archive.items():
            signal = image - np.quantile(image, 0.05)
            signal /= max(np.quantile(signal[labels > 0], 0.6), 1)
            sets[key.split("/")[0]].append(Field(signal.astype(np.float32), labels, measure_diameter(labels)))
    return list(sets.values())


if __name__ == "__main__":
    pack_sets(*map(Path, sys.argv[1:]))

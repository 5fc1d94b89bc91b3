"""masks: each field's label images as TIFF files."""

from medml.config import Config
from medml.io.images import get_mask_name, write_mask
from medml.io.segments import read_cell_masks, read_masks
from medml.steps.files import Paths


def export_masks(inputs: Paths, outputs: Paths, config: Config) -> None:
    for name, read_label_images in (("masks", read_masks), ("cell_masks", read_cell_masks)):
        if directory := outputs.get(name):
            directory.mkdir()
            for field, label_image in read_label_images(inputs["segments"]):
                path = directory / get_mask_name(field)
                path.parent.mkdir(parents=True, exist_ok=True)
                write_mask(path, label_image)

"""PNG, JPEG and BMP."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image
lazy from imagecodecs import png_decode

from medml.io.images.stack import Stack

Image.MAX_IMAGE_PIXELS = None  # MAX_PIXELS applies instead, before any pixel is decoded


def open_stacks(path: Path, exit_stack: ExitStack, apply_palette: bool) -> list[Stack]:
    image = exit_stack.enter_context(Image.open(path, formats=["PNG", "JPEG", "BMP"]))

    def read_plane(_: Mapping[str, int]) -> np.ndarray:
        # Pillow would truncate 16-bit color to 8 bits, and takes half as long again for gray values.
        if image.format == "PNG" and image.mode in ("L", "LA", "RGB", "RGBA"):
            pixels = png_decode(path.read_bytes())
            return pixels[..., 0] if pixels.shape[2:] == (2,) else pixels
        if image.mode == "CMYK" or (image.mode == "P" and apply_palette):
            image.info.pop("transparency", None)
            return np.array(image.convert("RGB"))
        return np.array(image)

    return [Stack((image.height, image.width), {}, read_plane, is_lossy=image.format in ("JPEG", "MPO"))]

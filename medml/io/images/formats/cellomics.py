"""Cellomics DIB: a 52-byte bitmap header, then raw pixels. C01 is four bytes, then a zlib-compressed DIB."""

import struct
import zlib
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from medml.io.images.stack import Stack

_HEADER_BYTES = 52


def open_stacks(path: Path, exit_stack: ExitStack, apply_palette: bool) -> list[Stack]:
    def read_prefix(length: int) -> bytes:
        with path.open("rb") as file:
            if path.suffix.lower() == ".c01":
                return zlib.decompressobj().decompress(file.read()[4:], length)
            return file.read(length)

    width, height, plane_count, bit_depth, compression = struct.unpack_from("<iiHHI", read_prefix(_HEADER_BYTES), 4)
    if plane_count != 1 or bit_depth not in (8, 16) or compression or min(height, width) < 1:
        raise ValueError("its header is not that of a grey Cellomics image")

    def read_plane(_: Mapping[str, int]) -> np.ndarray:
        data = read_prefix(_HEADER_BYTES + height * width * bit_depth // 8)
        return np.frombuffer(data, f"<u{bit_depth // 8}", height * width, _HEADER_BYTES).reshape(height, width)

    return [Stack((height, width), {}, read_plane)]

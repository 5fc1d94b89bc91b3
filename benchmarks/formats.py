"""Read time of each image format, compared with the format's own library."""

import struct
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import czifile
import imagecodecs
import liffile
import nd2
import numpy as np
import tifffile
import zarr

from benchmarks.harness import REFERENCE, print_table, time_interleaved
from medml.config.images import Images
from medml.io.images import read_fields
from medml.io.layouts import scan_images
from medml.schema.fields import Source
from medml.simulate import write_study

CELLOMICS_HEADER_BYTES = 52
CZI_SETTINGS = {"channels": {"dna": "1", "other": "2"}}


class Case(NamedTuple):
    title: str
    path: Path
    library: str
    decode: Callable[[Path], Any]
    settings: dict[str, Any] | None = None


def write_zarr(path: Path, image: np.ndarray) -> None:
    group = zarr.open_group(path)
    group.create_array("0", data=image, chunks=(1024, 1024))
    group.attrs["ome"] = {"multiscales": [{"axes": [{"name": "y"}, {"name": "x"}], "datasets": [{"path": "0"}]}]}


def read_zarr(path: Path) -> Any:
    return zarr.open_array(path / "0", mode="r")[:]


def write_cellomics(path: Path, image: np.ndarray) -> None:
    data = (
        struct.pack("<IiiHHI", 40, *image.shape[::-1], 1, 16, 0).ljust(CELLOMICS_HEADER_BYTES, b"\0") + image.tobytes()
    )
    path.write_bytes(bytes(4) + zlib.compress(data) if path.suffix == ".c01" else data)


def read_c01(path: Path) -> bytes:
    return zlib.decompress(path.read_bytes()[4:])


def read_lif(path: Path) -> list[np.ndarray]:
    with liffile.LifFile(path) as file:
        return [image.asarray() for image in file.images]


def generate_simulated_cases(directory: Path, size: int) -> Iterator[Case]:
    write_study(directory, wells=1, size=size)
    image = tifffile.imread(next(directory.glob("images/*/*.tif")))
    write_tiff, read_tiff = partial(tifffile.imwrite, metadata=None), partial(tifffile.imread, maxworkers=1)
    formats: list[tuple[str, str, Callable[..., Any], str, Callable[[Path], Any]]] = [
        ("TIFF", "plain.tif", write_tiff, "tifffile", read_tiff),
        ("TIFF, LZW", "lzw.tif", partial(write_tiff, compression="lzw"), "tifffile", read_tiff),
        ("TIFF, Deflate", "deflate.tif", partial(write_tiff, compression="zlib"), "tifffile", read_tiff),
        ("ImageJ TIFF", "imagej.tif", partial(tifffile.imwrite, imagej=True), "tifffile", read_tiff),
        ("OME-TIFF", "field.ome.tif", tifffile.imwrite, "tifffile", read_tiff),
        ("PNG", "field.png", imagecodecs.imwrite, "libpng", lambda path: imagecodecs.png_decode(path.read_bytes())),
        ("OME-Zarr", "field.ome.zarr", write_zarr, "zarr", read_zarr),
        ("Cellomics DIB", "field.dib", write_cellomics, "NumPy", partial(np.fromfile, dtype="<u2")),
        ("Cellomics C01", "field.c01", write_cellomics, "zlib", read_c01),
    ]
    for title, name, write, library, decode in formats:
        write(directory / name, image)
        yield Case(title, directory / name, library, decode)


def generate_reference_cases(directory: Path) -> Iterator[Case]:
    for name in ("multichannel.nd2", "timelapse.nd2", "zstack.nd2"):
        yield Case(f"ND2, {name}", directory / name, "nd2", nd2.imread)
    yield Case(
        "CZI, cell_division_tzc.czi", directory / "cell_division_tzc.czi", "czifile", czifile.imread, CZI_SETTINGS
    )
    yield Case("LIF, wavelength_sweep.lif", directory / "wavelength_sweep.lif", "liffile", read_lif, {"axes": "site"})


def read_all_fields(settings: Images, source: Source) -> None:
    for _ in read_fields(settings, source):
        pass


def time_reading(size: int = 2160) -> None:
    """Reading images.

    One simulated 16-bit field of 2,160 x 2,160 pixels in each format that can be written, and the reference data's
    small sample files of ND2, CZI and LIF. The Cellomics files are built to the format's layout. The library only
    decodes the file; medml also checks it, names its channels and projects z. Files are in the page cache.
    """
    rows = []
    for case in [
        *generate_simulated_cases(Path.cwd(), size),
        *generate_reference_cases(REFERENCE / "images" / "formats"),
    ]:
        settings = Images(path=case.path, **case.settings or {})
        (source,) = scan_images(settings).sources
        medml_seconds, library_seconds = time_interleaved(
            partial(read_all_fields, settings, source), partial(case.decode, case.path), rounds=9
        )
        rows.append(
            [
                case.title,
                f"{1000 * medml_seconds:.1f}",
                case.library,
                f"{1000 * library_seconds:.1f}",
                f"{library_seconds / medml_seconds:.1f}x",
            ]
        )
    print_table(["File", "medml, ms", "Library", "Library, ms", "Ratio"], rows)

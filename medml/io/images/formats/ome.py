"""The OME-XML metadata of a TIFF file."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from medml.design.wells import format_well_name
from medml.io.images.calibration import compute_interval, convert_interval, convert_pixel_size, read_optional


class ImageMetadata(NamedTuple):
    """The attributes of `Stack` that come from a TIFF's description."""

    channel_names: tuple[str, ...] = ()
    pixel_size: float | None = None
    interval: float | None = None
    well: str = ""


def read_ome_metadata(xml: str, series_count: int) -> list[ImageMetadata]:
    """Return the metadata of each of tifffile's series."""
    try:
        images = [metadata for _, metadata in list_images(ElementTree.fromstring(xml))]
    except ElementTree.ParseError:  # the pixels are still valid
        images = []
    if len(images) == series_count:
        return images
    # tifffile has omitted or merged images, and does not report which.
    values = {name: {getattr(image, name) for image in images} for name in ImageMetadata._fields}
    return [ImageMetadata(**{name: values[name].pop() for name in values if len(values[name]) == 1})] * series_count


def list_images(root: Element) -> Iterator[tuple[Element, ImageMetadata]]:
    """Yield the Pixels element and the metadata of each image that has pixel data."""
    wells = {
        reference.get("ID"): read_optional(_read_well, well) or ""
        for well in root.iterfind(".//{*}Well")
        for reference in well.iterfind("{*}WellSample/{*}ImageRef")
    }
    if len(root.findall("{*}Plate")) > 1:  # a file is one plate, so wells of the same name would be pooled
        wells = {}
    for image in root.iterfind("{*}Image"):
        if (pixels := image.find("{*}Pixels")) is not None and pixels.find("{*}MetadataOnly") is None:
            channels = pixels.iterfind("{*}Channel")
            names = tuple(channel.get("Name") or channel.get("Fluor") or "" for channel in channels)
            pixel_size, interval = read_optional(_read_pixel_size, pixels), read_optional(_read_interval, pixels)
            yield pixels, ImageMetadata(names, pixel_size, interval, wells.get(image.get("ID"), ""))


def _read_well(well: Element) -> str:
    return format_well_name(int(well.attrib["Row"]), int(well.attrib["Column"]))


def _read_pixel_size(pixels: Element) -> float | None:
    width, unit = pixels.attrib["PhysicalSizeX"], pixels.get("PhysicalSizeXUnit")
    if unit is None and float(width) == 1:  # the placeholder of many writers
        return None
    height = pixels.get("PhysicalSizeY", width)
    return convert_pixel_size(width, height, unit or "um", pixels.get("PhysicalSizeYUnit", ""))


def _read_interval(pixels: Element) -> float | None:
    """The planes' timestamps take precedence over TimeIncrement, which is only what was requested."""
    timestamps, unit = defaultdict(list), "s"
    for plane in pixels.iterfind("{*}Plane[@DeltaT]"):
        timestamps[int(plane.attrib["TheT"])].append(float(plane.attrib["DeltaT"]))
        unit = plane.get("DeltaTUnit", "s")
    if interval := compute_interval((min(timestamps[frame]) for frame in sorted(timestamps)), unit):
        return interval
    increment, increment_unit = pixels.attrib["TimeIncrement"], pixels.get("TimeIncrementUnit")
    return convert_interval(increment, increment_unit or "s") if increment_unit or float(increment) != 1 else None

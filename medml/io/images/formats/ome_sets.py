"""OME sets: images whose planes are spread over several TIFF files, each of which describes them all."""

import re
from html import escape
from math import prod
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from medml.io.images.formats.ome import ImageMetadata, list_images

_AXES = {"T": "time", "Z": "z", "C": "channel"}


class SharedImage(NamedTuple):
    """The planes that one file of a set has of an image."""

    metadata: ImageMetadata
    sizes: dict[str, int]  # of the whole image: time, z and channel
    pages: dict[tuple[int, ...], int]  # the index of each page, by its time, z and channel
    first_file: str


def read_shared_images(xml: str, file_name: str, page_count: int) -> list[SharedImage]:
    """Return the images with planes in this file if `xml` refers to other files too, else [].

    Only this file's images are parsed, and no other file is opened.
    """
    if not (header := re.search(r"<OME\s[^>]*>", xml)):
        return []
    match = re.search(r"""\sUUID=["']([^"']+)""", header[0])
    body = xml[header.end() :]
    uuid = match[1] if match and match[1] in body else ""
    reference = uuid or f'FileName="{escape(file_name, quote=False)}"'
    if not 0 < body.count(reference) < body.count("</UUID>"):
        return []
    images = _find_elements(body, "Image", reference)
    ids = [match[1] for image in images if (match := re.search(r"""\sID=("[^"]+"|'[^']+')""", image))]
    wells = dict.fromkeys(well for name in ids for well in _find_elements(body, "Well", f"ImageRef ID={name}"))
    root = ElementTree.fromstring("".join([header[0], *wells, *images, "</OME>"]))
    return [_locate_planes(pixels, metadata, uuid, file_name, page_count) for pixels, metadata in list_images(root)]


def _find_elements(xml: str, tag: str, text: str) -> list[str]:
    """Return the elements called `tag` that contain `text`, without parsing the others."""
    elements, stop = [], 0
    while (index := xml.find(text, stop)) >= 0:
        start, stop = xml.rfind(f"<{tag} ", stop, index), xml.find(f"</{tag}>", index) + len(f"</{tag}>")
        if start < 0 or stop < index:
            break
        elements.append(xml[start:stop])
    return elements


def _locate_planes(pixels: Element, metadata: ImageMetadata, uuid: str, file_name: str, page_count: int) -> SharedImage:
    sizes = {letter: int(pixels.attrib[f"Size{letter}"]) for letter in _AXES}
    if (channel := pixels.find("{*}Channel")) is not None:  # SizeC counts the samples of a color page
        sizes["C"] = sizes["C"] // int(channel.get("SamplesPerPixel", 1)) or 1
    order = pixels.attrib["DimensionOrder"][:1:-1]  # slowest first
    shape = [sizes[letter] for letter in order]
    pages, files = {}, {}
    for data in pixels.iterfind("{*}TiffData"):
        if (file := data.find("{*}UUID")) is None:
            continue
        first, file_uuid = tuple(int(data.get(f"First{letter}", 0)) for letter in order), (file.text or "").strip()
        files[first] = file.get("FileName") or file_uuid
        if file_uuid == uuid if uuid else file.get("FileName") == file_name:
            start = int(np.ravel_multi_index(first, shape))
            count = int(data.get("PlaneCount", "IFD" in data.attrib)) or page_count
            for offset in range(min(count, prod(shape) - start, page_count + 1)):  # one more reveals a truncation
                index = dict(zip(order, map(int, np.unravel_index(start + offset, shape)), strict=True))
                pages[tuple(index[letter] for letter in _AXES)] = int(data.get("IFD", 0)) + offset
    return SharedImage(metadata, {name: sizes[letter] for letter, name in _AXES.items()}, pages, files[min(files)])

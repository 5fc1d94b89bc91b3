"""Resolution of the image paths in a label file to fields."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice, product
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from medml.schema.fields import READABLE, FieldRecord

type _Parts = tuple[str, ...]


class FieldFinder:
    """Finds a field by the path of any of its files, with extra or omitted parent directories, or without a suffix.

    A lookup takes constant time in the numbers of fields and of queries.
    """

    def __init__(self, records: Iterable[FieldRecord], query_paths: Iterable[str], root: Path) -> None:
        """`query_paths` are all paths that will be looked up, and `root` is the image directory."""
        self._queries, self._relative_files, self._absolute_files = (_SuffixIndex() for _ in range(3))
        queries = set(map(PurePosixPath, set(query_paths)))
        for path in queries:
            self._queries.add_path(path.parts, str(path))
        query_names = {path.name for path in queries}
        # By image, site and time. None stands for any site or time.
        self._fields: dict[tuple[str, str | None, str | None], list[FieldRecord]] = defaultdict(list)
        for record in {record.key: record for record in records}.values():
            if (record.image, None, None) not in self._fields:  # The fields of one image share their source.
                for file in {record.image, *(name for planes in record.source.files.values() for name in planes)}:
                    path = PurePosixPath(normalize("NFC", file))  # table cells are NFC; macOS file names are NFD
                    for name in {path.name, path.stem} & query_names - {""}:
                        self._relative_files.add_path(path.with_name(name).parts, record.image)
                        self._absolute_files.add_path((*PurePosixPath(root, path.parent).parts, name), record.image)
            for site, time in product((None, record.site.lstrip("0")), (None, record.time.lstrip("0"))):
                self._fields[record.image, site, time].append(record)

    def find_field(self, image: str, site: str, time: str) -> FieldRecord | str:
        """Return the field, or the reason why there is not exactly one readable match."""
        if len(images := self._find_images(PurePosixPath(image).parts)) != 1:
            return "several images have this name" if images else "no such image"
        (image,) = images
        if len(matches := self._fields[image, None, None]) > 1:
            key = image, site.lstrip("0") if site else None, time.lstrip("0") if time else None
            if len(matches := self._fields.get(key, [])) != 1:
                return "the file holds several fields, and site and time do not name one"
        return matches[0] if matches[0].status == READABLE else "the image could not be read"

    def _find_images(self, parts: _Parts) -> set[str]:
        """Return the images that have a file at the path `parts`. Of several, at least two are returned."""
        if images := self._relative_files.by_path.get(parts):
            return images
        # Unknown leading directories are ignored, unless they distinguish queries for one file name, as plates do.
        related_count = sum(map(len, self._queries.find_related(parts)))
        has_conflict = related_count < len(self._queries.by_suffix.get(parts[-1:], ()))
        groups = (self._absolute_files if has_conflict else self._relative_files).find_related(parts)
        return {image for group in groups for image in islice(group, 2)}


class _SuffixIndex:
    """Maps paths, and their trailing components, to values."""

    def __init__(self) -> None:
        self.by_path: dict[_Parts, set[str]] = defaultdict(set)
        self.by_suffix: dict[_Parts, set[str]] = defaultdict(set)

    def add_path(self, parts: _Parts, value: str) -> None:
        self.by_path[parts].add(value)
        for start in range(len(parts)):
            self.by_suffix[parts[start:]].add(value)

    def find_related(self, parts: _Parts) -> list[set[str]]:
        """Return the values of the paths that end with `parts`, then those of each path that `parts` ends with."""
        shorter = (self.by_path.get(parts[start:], set()) for start in range(1, len(parts)))
        return [self.by_suffix.get(parts, set()), *shorter]

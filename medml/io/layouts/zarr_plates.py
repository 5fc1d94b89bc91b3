"""The fields of an OME-Zarr plate, from its JSON metadata."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from medml.design.wells import find_well, format_well_name


class ZarrField(NamedTuple):
    well: str
    acquisition: str  # "" unless the well has several


def list_zarr_fields(store: Path) -> dict[str, ZarrField]:
    """Return the fields by their row/column/site path in `store`; {} if it is not a plate."""
    try:
        return _list_declared_fields(store)
    except AttributeError, LookupError, TypeError, ValueError:  # the metadata is absent or malformed
        rows = [row for row in sorted(store.iterdir()) if re.fullmatch(r"[A-Z]{1,2}", row.name)]
        paths = [path.relative_to(store) for row in rows for path in sorted(row.glob("[0-9]*/[0-9]*"))]
        positions = {path.as_posix(): find_well(path.parent.as_posix()) for path in paths}
        return {path: ZarrField(format_well_name(*position), "") for path, position in positions.items() if position}


def _list_declared_fields(store: Path) -> dict[str, ZarrField]:
    fields: dict[str, ZarrField] = {}
    for well in _read_attributes(store)["plate"]["wells"]:
        # Rows may have any alphanumeric name; the indices then give the position.
        name = format_well_name(*find_well(well["path"]) or (well["rowIndex"], well["columnIndex"]))
        images = _read_attributes(store / well["path"]).get("well", {}).get("images", [])
        acquisitions = defaultdict(list)
        for image in images:
            acquisitions[str(image.get("acquisition", ""))].append(f"{well['path']}/{image['path']}")
        for acquisition, paths in acquisitions.items():
            if not all(re.fullmatch(r"[\w-]+/[\w-]+/[\w-][\w.-]*", path) for path in paths):
                raise ValueError(f"invalid image path among {paths}")
            fields |= dict.fromkeys(paths, ZarrField(name, acquisition if len(acquisitions) > 1 else ""))
    if not fields:
        raise LookupError("no well lists an image")
    return fields


def _read_attributes(group: Path) -> Any:
    for name in ("zarr.json", ".zattrs"):
        if (group / name).is_file():
            document = json.loads((group / name).read_bytes())
            attributes = document.get("attributes", document)
            return attributes.get("ome", attributes)  # from version 0.5, under "ome"
    return {}

"""Channel names, pixel sizes and frame intervals in the dialects of TIFF."""

from tifffile import RESUNIT, TiffFile

from medml.io.images.calibration import compute_interval, convert_interval, convert_pixel_size, read_optional
from medml.io.images.formats.ome import ImageMetadata, read_ome_metadata

_MILLISECONDS_PER_DAY = 86_400_000


def read_metadata(tiff: TiffFile, series_count: int) -> list[ImageMetadata]:
    """Return the metadata of each series."""
    if tiff.is_ome:
        return read_ome_metadata(tiff.ome_metadata or "", series_count)
    calibration = read_optional(_read_pixel_size, tiff), read_optional(_read_interval, tiff)
    return [ImageMetadata(_read_channel_names(tiff), *calibration)] * series_count


def _read_channel_names(tiff: TiffFile) -> tuple[str, ...]:
    metadata = tiff.imagej_metadata or {}
    labels = metadata.get("Labels", [])
    # Labels that are file names or positions ("c:1/4") differ between files, so they cannot identify a channel.
    are_names = isinstance(labels, list) and not any(set(label) & set(".:") for label in labels)
    return tuple(labels[: metadata.get("channels", 1)]) if are_names else ()


def _read_pixel_size(tiff: TiffFile) -> float | None:
    if stk := tiff.stk_metadata:
        size = convert_pixel_size(stk["XCalibration"], stk["YCalibration"], stk["CalibrationUnits"])
        return size if stk["SpatialCalibration"] else None
    if metaseries := tiff.metaseries_metadata:
        plane = metaseries["PlaneInfo"]
        size = convert_pixel_size(*(plane[f"spatial-calibration-{key}"] for key in ("x", "y", "units")))
        return size if plane["spatial-calibration-state"] else None
    if lsm := tiff.lsm_metadata:
        return convert_pixel_size(lsm["VoxelSizeX"], lsm["VoxelSizeY"], "m")
    page, imagej = tiff.pages.first, tiff.imagej_metadata or {}
    unit = imagej.get("unit", "cm" if page.resolutionunit == RESUNIT.CENTIMETER else "")
    return convert_pixel_size(1 / page.resolution[0], 1 / page.resolution[1], unit, imagej.get("yunit", ""))


def _read_interval(tiff: TiffFile) -> float | None:
    if stk := tiff.stk_metadata:
        days_and_times = zip(stk["DateCreated"].tolist(), stk["TimeCreated"].tolist(), strict=True)
        is_z_stack = stk["ZDistance"].all()  # its timestamps are those of z planes
        timestamps = (day * _MILLISECONDS_PER_DAY + time for day, time in days_and_times)
        return None if is_z_stack else compute_interval(timestamps, "ms")
    if lsm := tiff.lsm_metadata:
        return convert_interval(lsm["TimeIntervall"], "s")
    imagej = tiff.imagej_metadata or {}
    return convert_interval(imagej["finterval"], imagej.get("tunit", "s"))

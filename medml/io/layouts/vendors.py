"""File name patterns of microscope vendors. To add one, add its entry here and its name to medml.config.images.

Besides those of `images.pattern`, a pattern may have the groups `number` (a well's running number), `variant` (which
distinguishes two channels of one name) and `stem` (which identifies a field without a well, with its directory).
"""

import re
from typing import NamedTuple

from medml.io.layouts.parts import GUID


class Vendor(NamedTuple):
    title: str
    pattern: re.Pattern[str]  # matches a whole file name, without its suffix
    calibration_pattern: re.Pattern[str] | None = None  # searched in a relative path
    # Searched in the directory. A match is ignored if its field and channel has a file with a later match, or none.
    derived_patterns: tuple[re.Pattern[str], ...] = ()
    directory_pattern: re.Pattern[str] | None = None  # must end the directory; the text before it names the plate
    # The files beside or above the images, and the pattern in them, that give each `number` its row and column.
    well_index: tuple[str, re.Pattern[str]] | None = None
    is_detected: bool = True  # False if other images have such names too; `auto` then infers their pattern


_ROW = "(?:A[A-F]|[A-Z])"
_HCS_SITE = rf"(?P<well>{_ROW}\d\d?)-Site_(?P<site>\d+)"  # from Micro-Manager's HCS Site Generator
_POSITION_DIRECTORY = re.compile(rf"(?:(?:^|/){_HCS_SITE})?$")

# Of two entries that match equally many files, the earlier is chosen.
VENDORS = {
    "opera": Vendor(
        "Opera Phenix or Operetta",
        re.compile(
            r"r(?P<row>\d\d)c(?P<column>\d\d)f(?P<site>\d+)p(?P<z>\d+)(?:rc\d+)?"
            r"-(?P<channel>ch\d+)(?:(?:sk|t)(?P<time>\d+))?(?:fk\d+)?(?:fl\d+)?"
        ),
        re.compile(r"(?i)(?:^|/)(?:FFC_Profile|Assaylayout|flatfieldcorrection)/"),
    ),
    "yokogawa": Vendor(
        "Yokogawa",
        # L is the timeline number. A is the action number, not a well.
        re.compile(
            rf"(?:(?P<plate>.*)_)?(?P<well>{_ROW}\d\d(?:\.[a-d][1-4])?)"
            r"_T(?P<time>\d+)F(?P<site>\d+)L\d+(?P<variant>A\d+)Z(?P<z>\d+)(?P<channel>C\d+)"
        ),
        re.compile(r"(?:^|/)(?:DC|SC)_[^/]*$|CAM#?\d[^/]*$"),
    ),
    "yokogawa cq1": Vendor(
        "Yokogawa CQ1",
        re.compile(r"W(?P<number>\d+)F(?P<site>\d+)T(?P<time>\d+)Z(?P<z>\d+)(?P<channel>C\d+)"),
        derived_patterns=(re.compile(r"(?:^|/)Projection$"),),
        directory_pattern=re.compile(r"(?:(?:^|/)Projection)?$"),
        well_index=("*.ome.xml", re.compile(r'"W(?P<number>\d+)\(R(?P<row>\d+)C(?P<column>\d+)\)')),
    ),
    "incell": Vendor(
        "IN Cell",
        re.compile(
            rf"(?:(?P<plate>.+)[_ ])?(?P<row>{_ROW}) - (?P<column>\d\d?)(?: ?\( ?(?:fld (?P<site>\d+))?"
            r"(?: ?wv (?P<channel>.+?))?(?: ?z (?P<z>\d+))?(?:[ -]*time (?P<time>\d+)(?: - \d+ ?ms)?)?\))?"
        ),
    ),
    "incell 7.2": Vendor(
        "IN Cell",
        re.compile(
            rf"(?P<row>{_ROW})_(?P<column>\d\d?)_f(?P<site>\d+)"
            r"(?:_(?P<channel>c\d+.*?))?(?:_z(?P<z>\d+))?(?:_t(?P<time>\d+))?"
        ),
    ),
    "evos": Vendor(
        "EVOS",
        # R is a raw image; D is its display copy, M a merge of channels, and T a mosaic.
        re.compile(
            rf"(?P<plate>.+?)_R_p(?P<time>\d+)(?:_z(?P<z>\d+))?_\d+_(?P<well>{_ROW}\d\d)f(?P<site>\d+)(?P<channel>d\d+)"
        ),
        re.compile(r"_(?:T?[DM]|TR)_p\d+_[^/]*$"),
    ),
    "cellomics": Vendor(
        "Cellomics",
        re.compile(
            r"(?:(?P<plate>.*?)_?)??(?:i\d+t(?P<time>\d+))?(?P<well>(?:(?<![A-Z])A[A-F]|[A-Z])\d\d)"
            r"f(?P<site>\d+)(?P<channel>[do]\d+)"
        ),
        re.compile(r"[A-Z]\d\df\d+[do]\d+_[^/]*$"),
    ),
    "scanr": Vendor(
        "ScanR",
        re.compile(
            rf"(?:(?P<well>{_ROW}\d\d?)|.*?)--W(?P<number>\d+)"
            r"--P(?P<site>\d+)--Z(?P<z>\d+)--T(?P<time>\d+)--(?P<channel>.+)"
        ),
    ),
    "cytation": Vendor(
        "Cytation",
        # The well, the read step, the channel's number, the position, the channel's name and the kinetic read.
        re.compile(
            rf"(?P<well>{_ROW}\d\d?)_(?P<variant>\d\d_\d+)_(?P<site>\d+)(?:Z(?P<z>\d+))?"
            r"_(?P<channel>[^_\[]+)_(?P<time>\d{3})"
        ),
        re.compile(r"_\w+\[.*\]_\d+\.\w+$"),  # such as ZProj[DAPI 377,447]
    ),
    "imagexpress hcs.ai": Vendor(
        "ImageXpress HCS.ai",
        re.compile(rf".*_t(?P<time>\d+)_(?P<well>{_ROW}\d\d)_s(?P<site>\d+)_(?P<channel>w\d+)_z(?P<z>\d+)"),
        re.compile(r"(?:^|/)(?:autofocus|experiment_montage)/"),
        derived_patterns=(re.compile(r"(?:^|/)experiment_montage/"), re.compile(r"(?:^|/)experiment/")),
        directory_pattern=re.compile(r"(?:(?:^|/)experiment(?:_z_stack|_montage)?)?(?:^|/)timepoint\d+$"),
    ),
    "imagexpress": Vendor(
        "ImageXpress",
        # A GUID follows a number with no separator: its fixed length determines where the number ends.
        re.compile(
            rf"(?:t(?P<time>\d+)_|(?P<plate>.*)_)?(?P<well>{_ROW}(?:\d\d|\d(?=_[sw]\d)))"
            rf"(?:_s(?P<site>\d+))?(?:_(?P<channel>w\d+))?(?:_z(?P<z>\d+))?(?:_?{GUID})?"
        ),
        re.compile(r"(?i)(?:^|/)shading[^/]*(?:/|$)"),
        derived_patterns=(re.compile(r"(?i)(?:^|/)ZStep_0(?:/|$)"),),  # MetaXpress exports the projection there
    ),
    "micromanager": Vendor(
        "Micro-Manager",
        re.compile(r"(?P<stem>img)_channel(?P<channel>\d+)_position(?P<site>\d+)_time(?P<time>\d+)_z(?P<z>\d+)"),
        directory_pattern=_POSITION_DIRECTORY,
    ),
    "micromanager 1.4": Vendor(
        "Micro-Manager",
        re.compile(r"(?P<stem>img)_(?P<time>\d{9})_(?P<channel>.*)_(?P<z>\d{3})"),
        directory_pattern=_POSITION_DIRECTORY,
    ),
    "micromanager stack": Vendor(
        "Micro-Manager",
        # A stack that exceeds 4 GB continues in files that end in _1, _2 and so on.
        re.compile(rf"(?P<plate>.*?)_?MMStack_{_HCS_SITE}(?P<stem>_\d+)?"),
    ),
    "metamorph": Vendor(
        "MetaMorph",
        re.compile(
            r"(?P<stem>.+?)_(?P<variant>w\d)(?P<channel>(?!\d+(?:_|$))[^_]+|\d{3}|[A-Za-z].*?(?=_[st]\d))"
            r"(?:_s(?P<site>\d+))?(?:_t(?P<time>\d+))?"
        ),
    ),
    "metamorph unnamed": Vendor(
        "MetaMorph",
        # The wavelength's name is optional, and an acquisition without a list of wavelengths has no `_w` either.
        re.compile(
            r"(?P<stem>(?:(?!_w\d).)+?)(?=_[wst]\d)(?:_(?P<channel>w\d))?(?:_s(?P<site>\d+))?(?:_t(?P<time>\d+))?"
        ),
        is_detected=False,
    ),
}

# ImageXpress encodes time and z in directory names.
TIME_DIRECTORY = re.compile(r"(?i)(?:^|/)TimePoint_?(\d+)(?:/|$)")
Z_DIRECTORY = re.compile(r"(?i)(?:^|/)ZStep_?(\d+)(?:/|$)")
# Harmony appends a timestamp and a measurement number to the plate's barcode.
HARMONY_DIRECTORY = re.compile(r"(.+?)__\d{4}-\d\d-\d\dT[\d_]+-Measurement ?\d+\w*")

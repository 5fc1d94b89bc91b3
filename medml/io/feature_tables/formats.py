"""What is particular to each tool's table. To support another tool, add an entry to `FORMATS`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class TableFormat:
    """A tool's conventions. Patterns match whole column names, ignoring case; a space also matches `.` and `_`."""

    name: str
    signature: tuple[str, ...] = ()  # each matches a column of such a table
    has_samples_in_columns: bool = True
    name_patterns: tuple[str, ...] = ()  # the first that matches names the features; by default the first column
    sample_patterns: tuple[str, ...] = ()  # the first that matches selects the samples; its group is the id
    rejection_flags: str = ""  # a feature with "+" in one of these columns is an artifact
    metadata_pattern: str = ""
    extra_header_rows: int = 0  # the maximum; older versions of the tool write none
    has_counts: bool = False
    is_zero_missing: bool = False


PLAIN = TableFormat("", has_samples_in_columns=False)
# These are recognized by what surrounds the table.
GEO_SERIES_MATRIX = TableFormat("GEO series matrix", sample_patterns=("(.+)",))
GCT = TableFormat("GCT", sample_patterns=("(.+)",))
COUNT_FILES = TableFormat("STAR or HTSeq count files", sample_patterns=("(.+)",), has_counts=True)
# These are recognized by their columns.
FORMATS = (
    TableFormat(
        "featureCounts",
        ("Geneid", "Chr", "Start", "End", "Strand", "Length"),
        name_patterns=("Geneid",),
        has_counts=True,
    ),
    TableFormat(
        "MaxQuant",
        ("(Majority )?Protein I ?Ds|Leading (razor )?proteins?|LFQ intensity .+", "(LFQ |Reporter )?intensity .+"),
        name_patterns=("Protein I ?Ds", "Majority protein I ?Ds"),
        sample_patterns=(
            r"Reporter intensity corrected (\d+ .+)",
            r"Reporter intensity corrected (\d+)",
            "LFQ intensity (.+)",
            r"Intensity (?!.*___\d$)(.+)",
        ),
        rejection_flags="Reverse|(Potential )?contaminant|Only identified by site",
        is_zero_missing=True,
    ),
    TableFormat(
        "FragPipe",
        ("Protein ID", ".+ Spectral Count", ".+ Intensity"),
        name_patterns=("Protein ID",),
        sample_patterns=("(.+) Max ?LFQ Intensity", "(?!.* (?:Unique|Total) Intensity)(.+) Intensity"),
        is_zero_missing=True,
    ),
    TableFormat(
        "Illumina GenomeStudio",
        ("(.+ )?AVG (Signal|Beta)([-. _].+)?", "(Probe|Target) ?ID|ID REF"),
        name_patterns=("Probe ?ID|ID REF", "Target ?ID"),
        sample_patterns=("(.+) AVG Beta", "(.+) AVG Signal", "AVG Signal[-._](.+)"),
    ),
    TableFormat(
        "Affymetrix MAS5",
        (".+[-. _]Signal", ".+[-. _]Detection"),
        name_patterns=("Probe( ?Set)?( ?(Name|ID))?|ID( REF)?",),
        sample_patterns=("(.+)[-. _]Signal",),
    ),
    TableFormat(
        "TrackMate",
        ("TRACK ID", "POSITION X|TRACK INDEX|SPOT SOURCE ID|(?-i:LABEL)"),
        has_samples_in_columns=False,
        metadata_pattern=r"LABEL|FRAME|VISIBILITY|POSITION_T|MANUAL_.*|TRACK_(INDEX|START|STOP)|EDGE_TIME|.*_LOCATION"
        "|ELLIPSE_[XY]0",
        extra_header_rows=3,
    ),
)


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """R and pandas users' files have `.` or `_` where the tool wrote a space."""
    return re.compile(re.sub(r" (?![^\[]*\])", "[ ._]", pattern), re.IGNORECASE)


def find_matching_columns(names: Iterable[str], pattern: str) -> list[int]:
    """Return the indices of the `names` that a pattern of a format matches."""
    regex = compile_pattern(pattern)
    return [index for index, name in enumerate(names) if regex.fullmatch(name)]


def detect_table_format(names: Sequence[str]) -> TableFormat:
    """Return the first of `FORMATS` whose signature is among the column `names`, or else `PLAIN`."""
    for table_format in FORMATS:
        if all(find_matching_columns(names, pattern) for pattern in table_format.signature):
            return table_format
    return PLAIN

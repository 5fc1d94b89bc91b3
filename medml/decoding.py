"""Encoding detection for user-written text files."""

import re
from pathlib import Path

lazy import chardet

from medml.errors import MedmlError

# A few accented letters do not identify a code page, so the only candidate is the most common one.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_PRINTABLE_ASCII = re.compile(rb"[\t\n\r -~]*")


def decode_text(data: bytes, path: Path) -> tuple[str, str]:
    """Return the text and the name of its encoding. `path` is for the error message."""
    if _PRINTABLE_ASCII.fullmatch(data):  # chardet takes 0.07 s to load its models.
        return data.decode(), "utf-8"
    max_bytes = 1 << 16 if data.isascii() else len(data)
    detected = chardet.detect(data, max_bytes=max_bytes, include_encodings=_ENCODINGS, compat_names=False)
    encoding = detected["encoding"] or "undefined"  # a codec that always raises
    try:
        return data.decode(encoding), encoding
    except UnicodeError:
        raise MedmlError(f"{path} is not text in an encoding that medml reads. Save it as UTF-8.") from None

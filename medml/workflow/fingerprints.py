"""Digests of users' files, whose replacement Snakemake cannot detect by modification time alone."""

import hashlib
import json
from pathlib import Path
from stat import S_ISDIR
from typing import Any

MAX_HASHED_BYTES = 32 * 2**20


def hash_value(value: Any) -> str:
    """Return the digest of a JSON-serializable value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def compute_fingerprint(path: Path) -> str:
    """Hash an input's content where that is cheap, so that saving it unchanged reruns nothing. "" if it is absent."""
    if path.is_dir():
        files = filter(Path.is_file, path.glob("[!.~]*"))  # not hidden files, nor Excel's lock files
        return hash_value({file.name: compute_fingerprint(file) for file in files})
    if not path.exists():
        return ""
    signature = read_stat_signature(path)
    fingerprint = hash_file(path) if signature[0] <= MAX_HASHED_BYTES else hash_value(signature)
    write_ahead_log = path.with_name(f"{path.name}-wal")  # holds an SQLite database's latest rows
    size, modification_time, _ = read_stat_signature(write_ahead_log)  # reading the database may change the ctime
    return hash_value([fingerprint, size, modification_time]) if size else fingerprint


def read_stat_signature(path: Path) -> list[int]:
    """Return size, mtime and ctime, summed over a directory's files. The ctime reveals a copy that kept the mtime."""
    try:
        status = path.stat()
    except OSError:
        return [0, 0, 0]
    if S_ISDIR(status.st_mode):
        return [sum(values) for values in zip([0, 0, 0], *map(read_stat_signature, path.iterdir()), strict=True)]
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]

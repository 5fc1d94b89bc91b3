"""Snakemake, matplotlib and, for a read-only install, numba all fail or warn without a writable user cache."""

import os
from pathlib import Path
lazy from tempfile import gettempdir, mkdtemp


def ensure_user_cache() -> None:
    """Point XDG_CACHE_HOME to a private temporary directory if the user's cache directory is not writable."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")).absolute()  # noqa: PTH111
    nearest = next(filter(os.path.exists, [cache, *cache.parents]))
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        return
    fallback = Path(gettempdir(), f"medml-cache-{os.getuid()}")
    fallback.mkdir(mode=0o700, exist_ok=True)
    is_private = fallback.lstat().st_uid == os.getuid()  # numba executes what it finds in its cache
    os.environ["XDG_CACHE_HOME"] = str(fallback) if is_private else mkdtemp(prefix="medml-cache-")
    os.environ.setdefault("MPLCONFIGDIR", os.environ["XDG_CACHE_HOME"] + "/matplotlib")

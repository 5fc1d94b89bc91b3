"""From microscope images or a feature table to a cross-validated classifier, a hit list and one report."""

from pathlib import Path

from medml.user_cache import ensure_user_cache

__version__ = "0.1.0"

ensure_user_cache()


def get_bundle_directory() -> Path:
    """Return the directory of the Snakefile, workflow/, config/ and resources/: inside a wheel, or the checkout."""
    package = Path(__file__).resolve().parent
    return package / "_bundle" if (package / "_bundle").is_dir() else package.parent


def snakefile() -> str:
    """Return the Snakefile's path, for another workflow's `module`."""
    return str(get_bundle_directory() / "Snakefile")

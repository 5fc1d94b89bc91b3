"""The parts of medml that training uses. They are run by path, as medml needs a newer Python than PyTorch supports."""

from pathlib import Path
from runpy import run_path

PACKAGE = Path(__file__).parents[1] / "medml"

contrast = run_path(str(PACKAGE / "imaging/contrast.py"))
clip_hot_pixels, normalize_contrast = contrast["clip_hot_pixels"], contrast["normalize_contrast"]
demo_simulator = run_path(str(PACKAGE / "simulate/nuclei.py"))

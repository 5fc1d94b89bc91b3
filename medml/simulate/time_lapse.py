"""Writes a simulated time-lapse screen as a study: a movie per well, labels, a plate map and the true lineages."""

from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from medml.simulate.field import make_illumination, paste_tiles, simulate_camera
from medml.simulate.lineages import simulate_lineages
from medml.simulate.nuclei import Appearance, NucleusRenderer
from medml.simulate.study import choose_labels

COMPOUNDS: dict[str, dict[str, float]] = {
    "DMSO": {},
    "delay": {"delay": 6},
    "inactive": {},
    "death": {"death_probability": 0.6},
}


def write_time_lapse(
    directory: Path | str, seed: int = 0, wells: int = 16, *, frames: int = 40, size: int = 256, labels: int = 300
) -> None:
    """Write a simulated time-lapse screen of four compounds. The same arguments give the same files.

    Parameters
    ----------
    directory : Path or str
        Receives `images/TimePoint_1/plate1_A01_s1_w1.tif` and so on; `labels.csv` (image, x, y, label); `platemap.csv`
        (well, compound); and `truth/nuclei.csv` (image, well, frame, x, y, track, parent, label).
    seed : int
        Seeds every random choice.
    wells : int
        The number of movies, up to 32. The compound `delay` lengthens metaphase by six frames, and under `death` most
        mitoses end in apoptosis.
    frames : int
        Frames per movie.
    size : int
        Side of a field in pixels. The default gives about 27 nuclei at first.
    labels : int
        Number of labelled nuclei, divided equally among the classes. A class with too few nuclei gets fewer.

    Examples
    --------
    >>> write_time_lapse("study", wells=4, frames=20)  # doctest: +SKIP
    """
    directory, rng = Path(directory), np.random.default_rng(seed)
    renderer, illumination = NucleusRenderer(rng), make_illumination(size, rng)
    positions = [divmod(index, len(COMPOUNDS)) for index in range(wells)]
    compounds = {  # a Latin square
        f"{chr(ord('A') + row)}{column + 1:02}": list(COMPOUNDS)[(row + column) % len(COMPOUNDS)]
        for row, column in positions
    }
    movies = []
    for well, compound in compounds.items():
        nuclei = simulate_lineages(rng, frames, size, **COMPOUNDS[compound])
        names = [f"TimePoint_{frame + 1}/plate1_{well}_s1_w1.tif" for frame in range(frames)]
        for frame, name in enumerate(names):
            (path := directory / "images" / name).parent.mkdir(parents=True, exist_ok=True)
            signal = _render_frame(nuclei[nuclei["frame"] == frame], size, renderer, rng)
            tifffile.imwrite(path, simulate_camera(signal, illumination, rng), metadata=None)
        movies.append(nuclei.assign(image=np.take(names, nuclei["frame"]), well=well))
    truth = pd.concat(movies)[["image", "well", "frame", "x", "y", "track", "parent", "label"]]
    truth = truth.round().astype({"x": int, "y": int}).reset_index(drop=True)
    (directory / "truth").mkdir(exist_ok=True)
    truth.to_csv(directory / "truth" / "nuclei.csv", index=False)
    choose_labels(truth.assign(plate=""), labels, size, rng).to_csv(directory / "labels.csv", index=False)
    pd.Series(compounds, name="compound").rename_axis("well").to_csv(directory / "platemap.csv")


def _render_frame(nuclei: pd.DataFrame, size: int, renderer: NucleusRenderer, rng: np.random.Generator) -> np.ndarray:
    appearances = Appearance(*nuclei[list(Appearance._fields)].to_numpy(np.float32).T)
    tiles = renderer.render_tiles(appearances, nuclei["angle"].to_numpy(), rng)
    return paste_tiles(tiles, nuclei[["x", "y"]].round().to_numpy(int), size)

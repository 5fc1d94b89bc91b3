"""A simulated plate of whole cells with DNA damage foci, a mitotic marker and a cell cycle."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile

SPACING = 56  # pixels between cells
# Per compound: the mean number of foci, the fractions in G1, S and G2/M, and the reporter's nuclear ratio.
COMPOUNDS = {
    "DMSO": (0.3, (0.6, 0.2, 0.2), 0.5),
    "inactive": (0.3, (0.6, 0.2, 0.2), 0.5),
    "etoposide": (7.0, (0.6, 0.2, 0.2), 0.5),
    "nocodazole": (0.3, (0.15, 0.1, 0.75), 0.5),
    "leptomycin": (0.3, (0.6, 0.2, 0.2), 3.0),
}
CHANNELS = ("dna", "actin", "h2ax", "ph3", "gfp")
_MITOTIC_FRACTION = 0.3  # of the cells in G2/M


def write_assay(directory: Path | str, seed: int = 0, replicates: int = 3, side_count: int = 6) -> None:
    """Write a simulated assay with five stains. The same arguments give the same files.

    Parameters
    ----------
    directory : Path or str
        Receives `images/plate1/plate1_A01_s1_w1.tif` to `w5` (dna, actin, h2ax, ph3, gfp), `platemap.csv` (well,
        compound) and `truth.csv` (well, x, y, phase, is_mitotic, foci).
    seed : int
        Seeds every random choice.
    replicates : int
        Wells per compound, at most 8. DMSO has twice as many.
    side_count : int
        A field has the square of this number of cells.

    Examples
    --------
    >>> write_assay("assay")  # doctest: +SKIP
    """
    rng, plate = np.random.default_rng(seed), Path(directory, "images", "plate1")
    plate.mkdir(parents=True, exist_ok=True)
    layout, truths = {}, []
    for row in "ABCDEFGH"[:replicates]:
        for column, compound in enumerate(rng.permutation(["DMSO", *COMPOUNDS]), 1):
            layout[well := f"{row}{column:02d}"] = compound
            images, truth = _draw_field(rng, compound, side_count)
            truths.append(truth.assign(well=well))
            for number, image in enumerate(images, 1):
                tifffile.imwrite(plate / f"plate1_{well}_s1_w{number}.tif", image)
    pd.DataFrame(layout.items(), columns=["well", "compound"]).to_csv(Path(directory, "platemap.csv"), index=False)
    pd.concat(truths).to_csv(Path(directory, "truth.csv"), index=False)


def _draw_field(rng: np.random.Generator, compound: str, side_count: int) -> tuple[np.ndarray, pd.DataFrame]:
    focus_mean, phase_fractions, nuclear_ratio = COMPOUNDS[compound]
    size = (side_count + 1) * SPACING
    images, cells = np.zeros((len(CHANNELS), size, size), np.float32), []
    rows, columns = np.mgrid[-SPACING // 2 : SPACING // 2, -SPACING // 2 : SPACING // 2]
    for position in np.ndindex(side_count, side_count):
        y, x = (np.array(position) + 1) * SPACING + rng.integers(-5, 6, 2)
        phase, angle = str(rng.choice(["g1", "s", "g2m"], p=phase_fractions)), rng.uniform(0, np.pi)
        content = {"g1": 1, "s": rng.uniform(1.2, 1.7), "g2m": 2}[phase] * rng.lognormal(0, 0.04)
        along, across = columns * np.cos(angle) + rows * np.sin(angle), rows * np.cos(angle) - columns * np.sin(angle)
        radius, is_mitotic = 10 * content**0.3, phase == "g2m" and rng.random() < _MITOTIC_FRACTION
        nucleus, distance = np.hypot(along / 1.1, across * 1.1) < radius, np.hypot(along / 27, across / 21)
        foci, centers = np.zeros(rows.shape), np.empty((0, 2))
        focus_count = rng.poisson(focus_mean)
        for center in rng.uniform(-0.75, 0.75, (200, 2)) * radius:
            is_free = np.hypot(*center) < 0.75 * radius and (np.hypot(*(centers - center).T) > 4.5).all()
            if len(centers) < focus_count and is_free:
                centers = np.r_[centers, [center]]
                foci += rng.uniform(600, 1200) * np.exp(-((rows - center[0]) ** 2 + (columns - center[1]) ** 2) / 1.5)
        window = images[:, y - SPACING // 2 : y + SPACING // 2, x - SPACING // 2 : x + SPACING // 2]
        window[0] += nucleus * 300_000 * content / nucleus.sum()
        window[1] += (distance < 1) * rng.uniform(400, 700) * (1 - 0.6 * distance)
        window[2] += 60 * nucleus + foci
        window[3] += nucleus * rng.lognormal(np.log(900 if is_mitotic else 20), 0.3)
        window[4] += (distance < 1) * np.where(nucleus, nuclear_ratio, 1) * rng.uniform(200, 400)
        cells.append({"x": x, "y": y, "phase": phase, "is_mitotic": is_mitotic, "foci": len(centers)})
    blurred = np.array([cv2.GaussianBlur(image, (0, 0), 0.7) for image in images])
    return rng.poisson(blurred + 100).astype(np.uint16), pd.DataFrame(cells)

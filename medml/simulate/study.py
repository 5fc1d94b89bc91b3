"""Writes the simulated screen as a study: images, labels, a plate map and the ground truth."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from medml.errors import MedmlError
from medml.simulate.field import PIXELS_PER_CELL, make_illumination, render_cells, simulate_camera
from medml.simulate.nuclei import TILE_SIZE, NucleusRenderer
from medml.simulate.plate import UNTREATED_FRACTIONS, compute_survival, make_plate_layout, sample_class_fractions


def write_study(
    directory: Path | str,
    seed: int = 0,
    wells: int = 96,
    *,
    plates: Sequence[str] = ("plate1",),
    sites: int = 1,
    size: int = 448,
    labels: int = 400,
) -> None:
    """Write a simulated siRNA screen. The same arguments give the same files.

    Parameters
    ----------
    directory : Path or str
        Receives `images/<plate>/<plate>_A01_s1_w1.tif`; `labels.csv` (image, x, y, label); `platemap.csv` (well,
        role, gene, sirna, and plate if there are several); `truth/nuclei.csv` (image, plate, well, site, x, y, label);
        and `truth/hits.csv` (gene, sirna, kind, phenotype, penetrance), where kind is "hit" or "off-target".
    seed : int
        Seeds every random choice.
    wells : int
        Wells per plate, 1 to 384.
    plates : sequence of str
        Plate names. The plates are replicates of one layout.
    sites : int
        Fields per well.
    size : int
        Side of a field in pixels, at least 44. The default gives about 105 nuclei.
    labels : int
        Number of labelled nuclei, divided equally among the classes. A class with too few nuclei gets fewer.

    Examples
    --------
    >>> write_study("study", wells=12, size=256)  # doctest: +SKIP
    """
    if size < TILE_SIZE:
        raise MedmlError(f"size must be at least {TILE_SIZE} pixels for a simulated field, got {size}.")
    directory = Path(directory)
    rng = np.random.default_rng(seed)
    layout = make_plate_layout(wells, rng)
    nuclei = pd.DataFrame(
        _write_images(directory / "images", layout, plates, sites, size, rng),
        columns=["image", "plate", "well", "site", "x", "y", "label"],
    )
    platemap = layout[["well", "role", "gene", "sirna"]]
    if len(plates) > 1:
        platemap = pd.DataFrame({"plate": plates}).merge(platemap, how="cross")
    hits = layout[layout["kind"].isin(["hit", "off-target"])].drop(columns=["well", "role"]).sort_values("sirna")

    (directory / "truth").mkdir(exist_ok=True)
    choose_labels(nuclei, labels, size, rng).to_csv(directory / "labels.csv", index=False)
    platemap.to_csv(directory / "platemap.csv", index=False)
    nuclei.to_csv(directory / "truth" / "nuclei.csv", index=False)
    hits.to_csv(directory / "truth" / "hits.csv", index=False)


def _write_images(
    directory: Path, layout: pd.DataFrame, plates: Sequence[str], sites: int, size: int, rng: np.random.Generator
) -> Iterator[tuple]:
    """Write every field, and yield the ground truth of each nucleus."""
    renderer = NucleusRenderer(rng)
    illumination = make_illumination(size, rng)
    for plate in plates:
        (directory / plate).mkdir(parents=True, exist_ok=True)
        for well, phenotype, penetrance in layout[["well", "phenotype", "penetrance"]].itertuples(index=False):
            fractions = sample_class_fractions(phenotype, penetrance, rng)
            mean_count = size**2 / PIXELS_PER_CELL * compute_survival(phenotype, penetrance) * rng.lognormal(0, 0.08)
            gain = rng.lognormal(0, 0.12)
            for site in range(1, sites + 1):
                cell_count = round(mean_count * rng.lognormal(0, 0.05))
                classes = rng.choice(list(UNTREATED_FRACTIONS), cell_count, p=fractions).tolist()
                signal, nuclei = render_cells(classes, size, renderer, rng)
                image = f"{plate}/{plate}_{well}_s{site}_w1.tif"
                tifffile.imwrite(directory / image, simulate_camera(gain * signal, illumination, rng), metadata=None)
                yield from ((image, plate, well, site, *nucleus) for nucleus in nuclei)


def choose_labels(nuclei: pd.DataFrame, count: int, size: int, rng: np.random.Generator) -> pd.DataFrame:
    """Sample interior nuclei, equally many per class, in round-robin order over the wells."""
    is_interior = nuclei[["x", "y"]].isin(range(TILE_SIZE // 3, size - TILE_SIZE // 3)).all(axis=1)
    shuffled = nuclei[is_interior].sample(frac=1, random_state=rng)
    rank = shuffled.groupby(["label", "plate", "well"]).cumcount()
    selected = shuffled.iloc[np.argsort(rank, kind="stable")].groupby("label").head(count // len(UNTREATED_FRACTIONS))
    return selected.sort_index()[["image", "x", "y", "label"]]

"""Simulated readouts of wells, with the artifacts of real screens, for measuring error rates."""

import numpy as np
import pandas as pd

from medml.design.wells import format_well_name

READOUTS = ["count", "fraction_mitotic", "fraction_apoptotic", "area"]
_ROW_COUNT, _COLUMN_COUNT = 16, 24


def simulate_wells(
    seed: int,
    gene_count: int = 300,
    control_count: int = 16,
    plate_count: int = 3,
    reagents_per_gene: int = 1,
    hit_count: int = 0,
    readout: str = "fraction_mitotic",
    is_heteroscedastic: bool = True,
    *,
    has_control_column: bool = False,
    edge_effect: float = 0,
    line_std: float = 0,
    plate_line_std: float = 0,
    shared_std: float = 0,
    outlier_fraction: float = 0,
    adjacent_count: int = 1,
) -> pd.DataFrame:
    """Simulate replicate 384-well plates of one random layout, with plate effects in every readout.

    Cell counts are negative binomial, class counts beta-binomial and areas log-normal. Effects and artifacts are in
    standard deviations (SD) of a plate's controls.

    Parameters
    ----------
    seed : int
    gene_count, control_count, plate_count, reagents_per_gene : int
        The sample wells and negative controls of a plate, the replicate plates, and the sample wells of a gene.
    hit_count : int
        The first `hit_count` sample wells increase `readout`, or decrease the count, by 3 SD.
    readout : str
    is_heteroscedastic : bool
        Whether an increased fraction has the variance of its own mean, or that of the controls.
    has_control_column : bool
        Whether the controls fill the first column, or are placed at random.
    edge_effect : float
        The shift of the outermost wells. The next ring has a third of it.
    line_std, plate_line_std : float
        The SD of row and column effects that all plates share, and of those of each plate.
    shared_std : float
        The SD of errors that the replicates of a well share, such as weak off-target effects.
    outlier_fraction : float
        The fraction of wells with a gross error, whose SD is 5.
    adjacent_count : int
        The replicates of a reagent on one plate. With more than one, the samples fill the plate row by row.

    Returns
    -------
    wells : DataFrame
        `plate`, `well`, `gene`, `role`, `sirna` (if a gene has several), the four `READOUTS`, `row` and `column`.

    Examples
    --------
    >>> len(simulate_wells(0, gene_count=20, control_count=4, edge_effect=2))
    72
    """
    rng, artifact_rng = np.random.default_rng(seed), np.random.default_rng([seed, 1])
    wells_per_gene = reagents_per_gene * adjacent_count
    genes = [f"G{index // wells_per_gene:03d}" for index in range(gene_count)] + [""] * control_count
    positions = rng.permutation(_ROW_COUNT * _COLUMN_COUNT)
    if has_control_column:
        is_first = positions % _COLUMN_COUNT == 0
        positions = np.r_[positions[~is_first][:gene_count], positions[is_first][:control_count]]
    if adjacent_count > 1:
        positions[:gene_count].sort()
    rows, columns = np.divmod(positions[: len(genes)], _COLUMN_COUNT)
    well_names = list(map(format_well_name, rows, columns, strict=True))

    def sample_line_effects(std: float) -> np.ndarray:
        row_effects, column_effects = (artifact_rng.normal(0, std, count) for count in (_ROW_COUNT, _COLUMN_COUNT))
        return row_effects[rows] + column_effects[columns]

    ring = np.min([rows, columns, _ROW_COUNT - 1 - rows, _COLUMN_COUNT - 1 - columns], axis=0)
    edge = edge_effect * np.select([ring == 0, ring == 1], [1, 1 / 3])
    shared = {
        name: edge + sample_line_effects(line_std) + artifact_rng.normal(0, shared_std, len(genes)) for name in READOUTS
    }
    tables = []
    for plate in range(plate_count):
        wells = pd.DataFrame({"plate": f"P{plate + 1}", "well": well_names, "gene": genes})
        wells["role"] = ["sample"] * gene_count + ["negative"] * control_count
        if reagents_per_gene > 1:
            wells["sirna"] = (wells.index // adjacent_count % reagents_per_gene).astype(str)
        artifacts = {}
        for name in READOUTS:
            outliers = artifact_rng.normal(0, 5, len(genes)) * (artifact_rng.random(len(genes)) < outlier_fraction)
            artifacts[name] = shared[name] + sample_line_effects(plate_line_std) + outliers
        effects = dict.fromkeys(READOUTS, np.zeros(len(genes))) | {readout: np.where(wells.index < hit_count, 3.0, 0.0)}
        tables.append(
            wells.assign(**_sample_readouts(rng, effects, artifacts, is_heteroscedastic), row=rows, column=columns)
        )
    return pd.concat(tables, ignore_index=True)


def _sample_readouts(
    rng: np.random.Generator, effects: dict[str, np.ndarray], artifacts: dict[str, np.ndarray], is_heteroscedastic: bool
) -> dict[str, np.ndarray]:
    """Sample one plate. `effects` add to each readout's mean, and `artifacts` multiply it."""
    control_mean, dispersion = 300 * rng.lognormal(0, 0.2), 0.04
    relative_std = np.sqrt(1 / control_mean + dispersion)
    mean = control_mean * (1 - effects["count"] * relative_std) * np.exp(artifacts["count"] * relative_std)
    readouts = {"count": (count := rng.negative_binomial(1 / dispersion, 1 / (1 + dispersion * mean)).clip(1))}
    for name, median in (("fraction_mitotic", 0.05), ("fraction_apoptotic", 0.01)):
        fraction, correlation = median * rng.lognormal(0, 0.2), 0.005
        std = np.sqrt(fraction * (1 - fraction) * (correlation + (1 - correlation) * (1 + dispersion) / control_mean))
        # On the scale of square roots, an artifact keeps its size in SDs and the fraction stays positive.
        mean = (np.sqrt(fraction) + artifacts[name] * std / (2 * np.sqrt(fraction))).clip(0.01, 0.9) ** 2
        mean, concentration = mean + effects[name] * std * is_heteroscedastic, 1 / correlation - 1
        readouts[name] = rng.binomial(count, rng.beta(mean * concentration, (1 - mean) * concentration)) / count
        readouts[name] += effects[name] * std * (not is_heteroscedastic)
    stds = np.hypot(0.02, 0.4 / np.sqrt(count))
    shifts = (effects["area"] + artifacts["area"]) * np.sqrt((stds**2).mean())
    return readouts | {"area": 200 * np.exp(rng.normal(0, 0.1) + rng.normal(0, stds) + shifts)}

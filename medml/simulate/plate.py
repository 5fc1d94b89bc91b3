"""The plate layout of the simulated screen, and the effect of each well's treatment."""

import numpy as np
import pandas as pd

from medml.design.wells import format_well_name
from medml.errors import MedmlError

UNTREATED_FRACTIONS = {"interphase": 0.86, "prophase": 0.04, "metaphase": 0.04, "anaphase": 0.025, "apoptosis": 0.035}
HIT_PHENOTYPES = ("metaphase", "apoptosis", "prophase")
SIRNAS_PER_GENE = 3


def make_plate_layout(well_count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return a row per well, in random order: well, role, gene, sirna, and the true kind, phenotype and penetrance.

    Penetrance is the fraction of cells in which the siRNA causes the phenotype.
    """
    if not 1 <= well_count <= 384:
        raise MedmlError(f"wells must be 1 to 384 for a simulated plate, got {well_count}.")
    positive_count = max(well_count // 24, min(well_count // 4, 2))
    gene_count = max(well_count - positive_count - max(well_count // 7, 2), 0) // SIRNAS_PER_GENE
    rows = [("positive", "POSITIVE", "siPositive", "control", "metaphase", 0.55)] * positive_count
    # At most about half of the genes have an effect, even on a small plate.
    active_genes = rng.permutation(gene_count)[: min(len(HIT_PHENOTYPES) + 1, (gene_count + 1) // 2)].tolist()
    hits = dict(zip(active_genes, HIT_PHENOTYPES, strict=False))
    for gene_index in range(gene_count):
        gene = f"GENE{gene_index + 1:02}"
        for reagent in range(SIRNAS_PER_GENE):
            if gene_index in hits:
                truth = ("hit", hits[gene_index], round(rng.uniform(0.3, 0.45), 2))
            elif gene_index in active_genes and reagent == 0:
                truth = ("off-target", "metaphase", 0.45)
            else:
                truth = ("", "", 0.0)
            rows.append(("sample", gene, f"{gene}_si{reagent + 1}", *truth))
    rows += [("negative", "NEGATIVE", "siNegative", "", "", 0.0)] * (well_count - len(rows))
    columns = ["role", "gene", "sirna", "kind", "phenotype", "penetrance"]
    plate = pd.DataFrame([rows[row] for row in rng.permutation(well_count)], columns=columns)
    column_count = 12 if well_count <= 96 else 24
    plate.insert(0, "well", [format_well_name(*divmod(index, column_count)) for index in range(well_count)])
    return plate


def sample_class_fractions(phenotype: str, penetrance: float, rng: np.random.Generator) -> np.ndarray:
    """Sample a well's class fractions, overdispersed relative to counting error as in real screens."""
    fractions = np.array(list(UNTREATED_FRACTIONS.values())) * rng.lognormal(0, 0.15, len(UNTREATED_FRACTIONS))
    is_phenotype = np.array([name == phenotype for name in UNTREATED_FRACTIONS])
    return (1 - penetrance) * fractions / fractions.sum() + penetrance * is_phenotype


def compute_survival(phenotype: str, penetrance: float) -> float:
    """Return the cell count relative to untreated wells: arrested cells stop dividing, and dead cells detach."""
    return 1 - penetrance * (1.0 if phenotype == "apoptosis" else 0.4)

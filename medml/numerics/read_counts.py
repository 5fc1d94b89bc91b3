"""Normalization of read counts as in edgeR: the expression filter, TMM factors and log2 counts per million.

Matrices have a row per sample and a column per gene. NaN is a gene that a sample's file lacks.
"""

from dataclasses import dataclass
from zlib import crc32

import numpy as np

_PRIOR_COUNT = 2
_MIN_COUNT, _MIN_TOTAL_COUNT = 10, 15
_MIN_GENE_COUNT = 50  # In shallow libraries hardly any gene passes the filter.
_RATIO_TRIM, _ABUNDANCE_TRIM = 0.3, 0.05


def find_expressed_genes(counts: np.ndarray, class_sizes: np.ndarray | None = None) -> np.ndarray:
    """Flag the genes that edgeR's `filterByExpr` keeps (Chen et al. 2016), and at least the 50 most abundant.

    Without `class_sizes`, a gene must be expressed in a tenth of the samples, and in at least two.
    """
    group_size = min(max(2, len(counts) // 10), len(counts)) if class_sizes is None else class_sizes.min()
    min_sample_count = min(group_size, 10) + 0.7 * max(group_size - 10, 0)
    sizes, totals = np.nansum(counts, axis=1, keepdims=True), np.nansum(counts, axis=0)
    is_detected = (counts * np.median(sizes) >= _MIN_COUNT * sizes) & (counts > 0)
    is_expressed = (is_detected.sum(axis=0) >= min_sample_count - 1e-9) & (totals >= _MIN_TOTAL_COUNT)
    is_expressed[np.argsort(-totals, kind="stable")[: min(_MIN_GENE_COUNT, np.count_nonzero(totals))]] = True
    return is_expressed


def compute_tmm_factors(counts: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return each sample's weighted trimmed mean of M values against `reference` (Robinson and Oshlack 2010)."""
    factors, reference_size = np.ones(len(counts)), np.nansum(reference)
    for index, row in enumerate(counts):
        size, is_shared = np.nansum(row), (row > 0) & (reference > 0)
        observed, expected = row[is_shared], reference[is_shared]
        if not len(observed):
            continue
        fractions, reference_fractions = observed / size, expected / reference_size
        ratios = np.log2(fractions / reference_fractions)
        abundances = np.log2(fractions) + np.log2(reference_fractions)
        is_kept = _trim_values(ratios, _RATIO_TRIM) & _trim_values(abundances, _ABUNDANCE_TRIM)
        variances = (1 - fractions[is_kept]) / observed[is_kept] + (1 - reference_fractions[is_kept]) / expected[
            is_kept
        ]
        if len(variances) and variances.all():
            factors[index] = 2 ** np.average(ratios[is_kept], weights=1 / variances)
    return factors


def _trim_values(values: np.ndarray, fraction: float) -> np.ndarray:
    """Flag the values whose average rank is outside neither tail. One sort is several times faster than ranking."""
    ordered, trimmed_count = np.sort(values), int(len(values) * fraction)
    low, high = bounds = ordered[[trimmed_count, -1 - trimmed_count]]
    low_rank, high_rank = (np.searchsorted(ordered, bounds) + np.searchsorted(ordered, bounds, "right") - 1) / 2
    is_above = values >= low if low_rank >= trimmed_count else values > low
    return is_above & (values <= high if high_rank < len(values) - trimmed_count - 0.25 else values < high)


def compute_log_cpm(counts: np.ndarray, library_sizes: np.ndarray, mean_size: float) -> np.ndarray:
    """Return edgeR's `cpm(log = TRUE)`, whose prior count is proportional to the library size. NaN if that is 0."""
    prior = _PRIOR_COUNT / mean_size
    values = counts / np.where(library_sizes > 0, library_sizes, np.nan)[:, None]
    values += prior
    values *= 1e6 / (1 + 2 * prior)
    return np.log2(values, out=values)


def normalize_counts(counts: np.ndarray) -> np.ndarray:
    """Return edgeR's `cpm(calcNormFactors(DGEList(counts)), log = TRUE)`. All samples affect each one's values.

    Parameters
    ----------
    counts : ndarray of float, shape (sample_count, gene_count)
        Non-negative, and not necessarily integers.

    Returns
    -------
    log_cpm : ndarray of float, shape (sample_count, gene_count)
        log2 counts per million of the effective library size. NaN for a sample without reads.

    Examples
    --------
    >>> normalize_counts(np.array([[100.0, 300.0], [200.0, 600.0]])).round(2)
    array([[17.94, 19.51],
           [17.94, 19.51]])
    """
    sizes = np.nansum(counts, axis=1)
    libraries = np.nan_to_num(counts[sizes > 0][:, (counts > 0).any(axis=0)])
    quartiles = np.quantile(libraries, 0.75, axis=1) / sizes[sizes > 0]
    scores = -np.abs(quartiles - quartiles.mean()) if np.median(quartiles) > 1e-20 else np.sqrt(libraries).sum(axis=1)
    factors = compute_tmm_factors(libraries, libraries[scores.argmax()])
    sizes[sizes > 0] *= factors / np.exp(np.log(factors).mean())
    return compute_log_cpm(counts, sizes, sizes[sizes > 0].mean())


@dataclass(frozen=True)
class CountNormalizer:
    """The normalization, fitted to training samples. Each further sample is then normalized on its own.

    The TMM reference is the mean of the training samples, not one of them, so that a saved model holds no sample.
    """

    columns: np.ndarray  # indices of the expressed genes
    reference: np.ndarray  # their mean counts at the mean library size
    max_library_size: float | None = None  # Larger libraries are subsampled to this size.

    @classmethod
    def fit(cls, matrix: np.ndarray, columns: np.ndarray, equalizes_depth: bool = False) -> CountNormalizer:
        """Fit to the `columns` of `matrix`, which hold the counts of the expressed genes.

        Scaling leaves shallow libraries noisier, from which a kernel can learn the depth. `equalizes_depth` prevents
        this by subsampling reads to the size of the smallest library, unless that is an outlier.
        """
        counts = np.nan_to_num(matrix[:, columns])
        sizes = counts.sum(axis=1)
        fractions = (1 / len(sizes) / sizes.clip(1e-9)) @ counts
        if not equalizes_depth:
            return cls(columns, fractions * sizes.mean())
        max_size = float(max(sizes.min(), np.quantile(sizes, 0.1) / 2, 1))
        return cls(columns, fractions * max_size, max_size)

    def transform(self, matrix: np.ndarray) -> np.ndarray:
        """Return a copy of `matrix` with log2 counts per million in `columns`."""
        counts, normalized = matrix.take(self.columns, axis=1), matrix.copy()
        if self.max_library_size:
            for row in counts:
                self._subsample_reads(row, self.max_library_size)
        sizes = np.nansum(counts, axis=1) * compute_tmm_factors(counts, self.reference)
        normalized[:, self.columns] = compute_log_cpm(counts, sizes, self.reference.sum())
        return normalized

    def _subsample_reads(self, row: np.ndarray, max_size: float) -> None:
        """Thin `row` in place. Its own counts seed the draw, so a sample gives the same result in any table."""
        is_known = np.isfinite(row)
        reads = row[is_known].round().astype(np.int64)
        kept_count = max_size * self.reference[is_known].sum() / self.reference.sum()
        if reads.sum() > kept_count:
            row[is_known] = np.random.default_rng(crc32(reads.tobytes())).binomial(reads, kept_count / reads.sum())

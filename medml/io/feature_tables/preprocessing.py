"""Preprocessing of a table's features: infinite values, logarithms, and constant or empty columns."""

import numpy as np
import pandas as pd

from medml.errors import MedmlError, format_truncated_list, warn

_LOGARITHMS = {"log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p}


def transform_features(features: pd.DataFrame, log: str) -> tuple[pd.DataFrame, int]:
    """Replace infinite values by NaN and apply `preprocess.log`. Also return the number of infinite values."""
    names, values = _get_numeric_columns(features)
    if infinite_count := int((is_infinite := np.isinf(values)).sum()):
        affected = format_truncated_list(names[is_infinite.any(axis=0)])
        warn(f"{infinite_count:,} infinite values were treated as missing, in {affected}.")
        values = np.where(is_infinite, np.nan, values)
    if log != "none":
        lower_bound = -1 if log in ("log1p", "log2p1") else 0
        if invalid := format_truncated_list(names[(values <= lower_bound).any(axis=0)]):
            minimum = np.nanmin(values)
            hint = (
                "If 0 is a measurement, use log2p1; if not, set table.missing_values: [0]."
                if minimum == 0
                else "If they are logarithms already, use none."
            )
            raise MedmlError(
                f"preprocess.log is {log}, which requires values above {lower_bound}, but the minimum of {invalid} "
                f"is {minimum:g}. {hint}"
            )
        values = np.log1p(values) / np.log(2) if log == "log2p1" else _LOGARITHMS[log](values)
    numeric = pd.DataFrame(values, columns=names, copy=False)
    if len(names) == features.shape[1]:
        return numeric, infinite_count
    return numeric.join(features.select_dtypes("category"))[features.columns], infinite_count


def find_uninformative_features(features: pd.DataFrame) -> dict[str, str]:
    """Map the name of each feature with fewer than two distinct values to "constant" or "empty"."""
    names, values = _get_numeric_columns(features)
    minima, level_counts = np.fmin.reduce(values), features.select_dtypes("category").nunique()
    constant = [*names[minima == np.fmax.reduce(values)], *level_counts.index[level_counts == 1]]
    empty = [*names[np.isnan(minima)], *level_counts.index[level_counts == 0]]
    return dict.fromkeys(constant, "constant") | dict.fromkeys(empty, "empty")


def _get_numeric_columns(features: pd.DataFrame) -> tuple[pd.Index, np.ndarray]:
    numeric = features.iloc[:, (features.dtypes == np.float64).to_numpy()]
    return numeric.columns, numeric.to_numpy(float)

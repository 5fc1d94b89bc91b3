"""Adjustment of p values for multiple tests."""

import numpy as np
import pandas as pd


def adjust_p_values(p_values: pd.Series) -> pd.Series:
    """Apply the Benjamini-Hochberg adjustment, ignoring NaN."""
    # scipy.stats.false_discovery_control rejects NaN, and importing it takes over 100 times as long as this function.
    descending = p_values.dropna().sort_values(ascending=False)
    return (descending * len(descending) / np.arange(len(descending), 0, -1)).cummin().reindex(p_values.index)

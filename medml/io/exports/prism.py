"""Dose responses in the shape of a GraphPad Prism XY table."""

import pandas as pd


def pivot_replicates(points: pd.DataFrame) -> pd.DataFrame:
    """Return the column `dose`, then the same number of replicate columns for each curve.

    `points` has a row per well, with the `title` of its curve, its `dose` and its `value`. The controls at dose 0
    outnumber the replicates of a dose, so they continue in further rows.
    """
    if points.empty:
        return pd.DataFrame(columns=["dose"])
    numbers = points.groupby(["title", "dose"]).cumcount()
    replicate_count = numbers[points["dose"] > 0].max() + 1
    points = points.assign(row=numbers // replicate_count, replicate=numbers % replicate_count + 1)
    table = points.pivot(index=["dose", "row"], columns=["title", "replicate"], values="value").sort_index()
    columns = pd.MultiIndex.from_product([points["title"].unique(), range(1, replicate_count + 1)])
    table = table.reindex(columns=columns).set_axis([f"{title} #{number}" for title, number in columns], axis=1)
    return table.droplevel("row").reset_index()

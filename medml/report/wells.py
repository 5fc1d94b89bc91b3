"""The wells of a screen with their design."""

import pandas as pd

from medml.report.results import Results
from medml.schema.design import PLATE_WELL_KEY


def read_well_designs(results: Results) -> pd.DataFrame:
    """Return one row per plate and well, with its `treatment`, `block`, `dose` and `unit`."""
    columns = [*PLATE_WELL_KEY, "treatment", "block", "dose", "unit"]
    layout = pd.read_parquet(results.paths["profiles/layout.parquet"], columns=columns).drop_duplicates(PLATE_WELL_KEY)
    return layout.astype({name: "str" for name in columns if name != "dose"})

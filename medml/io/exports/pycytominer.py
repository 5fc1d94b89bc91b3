"""Well profiles with pycytominer's column names, from which it infers features and metadata."""

import re

import pandas as pd

from medml.design.names import resolve_name_collision
from medml.schema.design import WELL_KEY, WellStatus
from medml.schema.features import Samples

_COMPARTMENTS = ("Nuclei_", "Cells_", "Cytoplasm_")
_DESIGN_COLUMNS = {
    "plate": "Plate",
    "well": "Well",
    "time": "Time",
    "role": "Control",
    "fields": "Site_Count",
    "count": "Object_Count",
}


def format_profiles(wells: Samples, design: pd.DataFrame, dose: str | None, has_nuclei: bool) -> pd.DataFrame:
    """Return the wells that have features and are not excluded.

    Parameters
    ----------
    wells : Samples
        The median features and the annotations of each well and time point.
    design : DataFrame
        The design table, with the same rows.
    dose : str or None
        The annotation that becomes numeric, if all of its values are numbers.
    has_nuclei : bool
        Whether the features are medml's own, which describe the nucleus unless they name another compartment.
    """
    columns = {f"Metadata_{name}": design[key] for key, name in _DESIGN_COLUMNS.items()}
    columns = {name: values for name, values in columns.items() if values.replace("", None).notna().any()}
    for name, values in wells.metadata.drop(columns=["id", *WELL_KEY]).items():
        numbers = pd.to_numeric(values, errors="coerce")
        is_numeric = name == dose and (numbers.notna() | (values == "")).all()
        # pycytominer selects rows with DataFrame.query, which needs identifiers.
        suffix = re.sub(r"\W+", "_", re.sub(r"^(Image_)?Metadata_", "", name)).strip("_")
        used_suffixes = {column.removeprefix("Metadata_") for column in columns}
        columns[f"Metadata_{resolve_name_collision(suffix, used_suffixes)}"] = numbers if is_numeric else values
    for name, values in wells.features.items():
        compartment, suffix = _split_compartment(name, has_nuclei)
        while compartment + suffix in columns:
            suffix += "_"
        columns[compartment + suffix] = values
    is_kept = wells.features.notna().any(axis=1) & (design["status"] != WellStatus.EXCLUDED)
    return pd.DataFrame(columns)[is_kept].reset_index(drop=True)


def _split_compartment(name: str, has_nuclei: bool) -> tuple[str, str]:
    prefixes = {prefix: prefix for prefix in _COMPARTMENTS}
    prefixes |= {"cell_": "Cells_", "cytoplasm_": "Cytoplasm_", "": "Nuclei_"} if has_nuclei else {"": "Cells_"}
    return next((prefixes[prefix], name.removeprefix(prefix)) for prefix in prefixes if name.startswith(prefix))

"""Normalization and validation of categorical values, such as class, treatment and gene names."""

import re
from collections import defaultdict
from unicodedata import normalize

import numpy as np
import pandas as pd

from medml.errors import MedmlError, format_truncated_list, warn
from medml.io.tables.number_parsing import format_numbers, parse_column

MISSING_VALUE_MARKERS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>", "?")

_MONTH = "(?:jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
DATE_PATTERN = (
    rf"\d\d?-{_MONTH}(?:-\d+)?|\d\d?\. ?{_MONTH}|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d(?: 00:00:00)?|\d\d?/\d\d?/\d{{4}}"
)
_GENOTYPE = re.compile(r"(?:([a-z]{1,2}\d?)[/| ]?\1[ ;,_-]*)+", re.IGNORECASE)
_CASE_SENSITIVE_COLUMN = re.compile("smiles|inchi|file|path|url", re.IGNORECASE)
_QUANTITY_COLUMN = re.compile("dose|conc|moles|molar|time|hour|densit|amount", re.IGNORECASE)
_DATE_COLUMN = re.compile("date|note|comment|remark", re.IGNORECASE)


def normalize_categories(values: pd.Series, description: str) -> pd.Series:
    """Replace values that differ only by case or whitespace with their most frequent variant, and warn."""
    variants = defaultdict(list)
    counts = values.value_counts()
    for value in sorted(counts.index, key=lambda value: (-counts[value], value)):
        variants["".join(normalize("NFKC", value).casefold().rstrip(".").split())].append(value)
    groups = [group for group in variants.values() if len(group) > 1]
    if groups and _is_case_meaningful(list(variants.values())):
        spellings = [["".join(value.split()) for value in group] for group in groups]
        groups = [
            [value for value, key in zip(group, keys, strict=True) if key == kept]
            for group, keys in zip(groups, spellings, strict=True)
            for kept in dict.fromkeys(keys)
            if keys.count(kept) > 1
        ]
    if not groups:
        return values
    examples = format_truncated_list(f"{' and '.join(map(repr, group[1:]))} as '{group[0]}'" for group in groups)
    warn(f"In {description}, names that differ only by case or spaces were taken as one: {examples}.")
    return values.replace({variant: group[0] for group in groups for variant in group[1:]})


def _is_case_meaningful(groups: list[list[str]]) -> bool:
    """Return whether case marks alleles, as in AA, Aa and aa. Each of `groups` has the variants of one value."""
    groups = [group for group in groups if group[0] not in ("", *MISSING_VALUE_MARKERS)]
    values = [value for group in groups for value in group]
    has_only_genotypes = all(map(_GENOTYPE.fullmatch, values))
    has_heterozygote = any(len(group) > 2 and all(map(_GENOTYPE.fullmatch, group)) for group in groups)
    # Nobody records a variable with one value, and nobody mistypes AB as aB.
    is_one_code = len(groups) == 1 and (len(values[0]) == 1 or any(re.fullmatch("[a-z][A-Z]", text) for text in values))
    return has_only_genotypes or has_heterozygote or is_one_code


def normalize_class_names(labels: pd.Series, source: object) -> pd.Series:
    """Return the labels with one spelling per class. 'None' and 'NA' remain class names."""
    if (is_marker := labels.isin(MISSING_VALUE_MARKERS)).any():
        warn(
            f"The label '{labels[is_marker].iloc[0]}' was taken as a class. If it means that a sample has no label, "
            "empty those cells or list it in train.exclude."
        )
    reject_dates(labels.drop_duplicates(), source)
    # 1.1 and 1.10 may be two classes, but 1.0 in a column that also has 1 is a formatting difference.
    codes, unique_labels = pd.factorize(labels, use_na_sentinel=False)
    names = pd.Series(unique_labels)
    has_integer_variant = names.str.endswith(".0") & names.str.removesuffix(".0").isin(names)
    is_selected = pd.Series((names.str.contains(",") | has_integer_variant).to_numpy()[codes], labels.index)
    return normalize_categories(_normalize_numbers(labels, is_selected, source), f"the column '{labels.name}'")


def normalize_variable(values: pd.Series, source: object) -> pd.Series:
    """Return a grouping column of wells or samples with one spelling per value."""
    if _QUANTITY_COLUMN.search(str(values.name)):
        values = _normalize_numbers(values, values.str.contains(r"\D"), source)
    if _CASE_SENSITIVE_COLUMN.search(str(values.name)):
        return values
    return normalize_categories(values, f"the column '{values.name}'")


def _normalize_numbers(cells: pd.Series, is_selected: pd.Series, source: object) -> pd.Series:
    """Rewrite the selected cells of an all-numeric string column: '0,50' as '0.5' and '1.0' as '1'."""
    if not is_selected.any():
        return cells
    values, is_non_numeric = parse_column(cells, source)
    return cells if is_non_numeric.any() else format_numbers(cells, values, is_selected)


def find_unexpected_dates(names: pd.Series) -> np.ndarray:
    """Return the indices of dates in a column of names. Spreadsheets convert the gene SEPT2 to 2-Sep."""
    if _DATE_COLUMN.search(str(names.name)):
        return np.array([], int)
    is_date = ~names.str.isalnum().to_numpy(bool)  # Every date has a separator, and this test is cheaper.
    is_date[is_date] = names[is_date].str.fullmatch(DATE_PATTERN, case=False).to_numpy(bool)
    is_minority = is_date.any() and names[is_date].nunique() <= names[~is_date & (names != "")].nunique()
    return np.flatnonzero(is_date & is_minority)


def format_date_message(cell_reference: str, text: str) -> str:
    return (
        f"{cell_reference}: '{text}' is a date among names. Spreadsheets convert names such as SEPT2 and MARCH1 to "
        "dates, and the name cannot be recovered. Format the column as text and type it again."
    )


def reject_dates(names: pd.Series, source: object) -> None:
    """Raise for the first unexpected date. An unnamed index must hold the row numbers of the file."""
    if len(indices := find_unexpected_dates(names)):
        cell_reference = f"{source}, {names.index.name or 'row'} {names.index[indices[0]]}, column '{names.name}'"
        raise MedmlError(format_date_message(cell_reference, names.iloc[indices[0]]))

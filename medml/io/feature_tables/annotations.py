"""Feature annotations, such as the gene of each probe."""

import re
from pathlib import Path

import pandas as pd

from medml.design.names import strip_punctuation
from medml.errors import MedmlError, format_truncated_list, suggest_closest_name, warn
from medml.io.feature_tables.containers import open_sheet
from medml.io.results import read_result
from medml.io.tables.columns import find_column
from medml.io.tables.names import match_key_column
from medml.io.tables.table import to_string_frame

# In order of preference. They match names in lower case, without punctuation.
_SYMBOL_PATTERNS = (
    ".*symbols?",
    "(external|pg)?genes?(names?)?|ilmngene",
    "name|description|(protein|compound|metabolite)names?",
)
_MAX_MEAN_LENGTH = 60  # Longer columns, such as sequences and GO terms, would multiply the size of each result.


def build_feature_annotations(features: list[str], embedded: pd.DataFrame, path: Path | None) -> pd.DataFrame:
    """Return `feature`, `symbol` and the further annotations; no rows if there are none.

    `embedded` has the table's own annotations, indexed by feature. Those of the file at `path` take precedence.
    """
    table = embedded.loc[:, ~embedded.columns.duplicated()].reindex(features)
    if path:
        text = to_string_frame(open_sheet(path, describes_samples=False)).reset_index(drop=True)
        key, rows = match_key_column(text, features)
        if (rows < 0).all():
            raise MedmlError(
                f"table.feature_annotations: no column of {path} holds the features "
                f"({format_truncated_list(features, 3)})."
            )
        if (count := (rows < 0).sum()) > len(rows) / 2:
            warn(f"{count:,} of the {len(rows):,} features have no row in table.feature_annotations.")
        joined = text.drop(columns=key).reindex(rows).set_axis(features)
        table = joined.join(table.drop(columns=joined.columns, errors="ignore"))
    table = table.fillna("").astype("str").replace(["---", "na", "NA"], "")
    keys = {name: strip_punctuation(name) for name in table if table[name].any()}
    matches = [name for pattern in _SYMBOL_PATTERNS for name in keys if re.fullmatch(pattern, keys[name])]
    if not (symbol := next(iter(matches or (keys if path else ())), None)):
        return pd.DataFrame(columns=["feature", "symbol"], dtype="str")
    others = [name for name in keys if name != symbol and table[name].str.len().mean() <= _MAX_MEAN_LENGTH]
    return pd.concat([table[symbol].rename("symbol"), table[others].add_prefix("annotation_")], axis=1).reset_index(
        names="feature"
    )


def read_feature_annotations(path: Path | None) -> pd.DataFrame:
    """Return preprocess/feature_annotations.csv as text, indexed by feature. Without `path` it has no rows."""
    if not path:
        return pd.DataFrame(columns=["symbol"], dtype="str")
    return read_result(path, read_result(path, max_rows=0).columns).set_index("feature")


def resolve_feature_names(requested: list[str], features: pd.Index, symbols: pd.Series, key: str) -> pd.Index:
    """Return the `features` that the config `key` names. A symbol stands for all of its features."""
    names = []
    for name in requested:
        matches = [name] if name in features else list(features.intersection(symbols.index[symbols == name]))
        if not (matches := matches or list(filter(None, [find_column(features, name)]))):
            suggestion = suggest_closest_name(name, [*features, *symbols[symbols != ""]])
            raise MedmlError(f"{key}: there is no feature '{name}', or it was dropped as uninformative. {suggestion}")
        names += matches
    return pd.Index(names).unique()


def add_symbols(table: pd.DataFrame, annotations: pd.DataFrame) -> pd.DataFrame:
    """Append `symbol` to a table with the column `feature`, if the study has annotations."""
    if annotations.empty or "feature" not in table:
        return table
    return table.assign(symbol=table["feature"].map(annotations["symbol"]).fillna(""))

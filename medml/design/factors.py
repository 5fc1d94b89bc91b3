"""Further factors of a screen, such as the cell line: columns that differ between the wells of one treatment."""

import pandas as pd

from medml.design.names import deduplicate_names
from medml.design.screen import filter_names
from medml.errors import format_truncated_list, warn
from medml.schema.design import DesignSettings

_FACTOR_PATTERN = (
    "(cell)?(line|type)(name|id)?|cells?|genotype|strain|background|clone|stimul(us|ation|ant|ated)|sex|serum|medium"
    "|media|(co|pre)?treatment|condition|drug|compound|irradiation|oxygen|temperature|(incubation|exposure)(time)?"
    "|duration|(platemap)?time(point)?h?|hours?"
)
_NUISANCE_PATTERN = (
    ".*(row|col|column|well|plate|barcode|date|batch|lot|operator|file|path|image).*|(bio|tech).*|rep(licate|eat)?.{0,6}"
    "|run|day|experiment|layout|block|notes?|comments?|flag|.*units?|label|site"
)
_MAX_LEVEL_COUNT = 24


def infer_factors(variables: pd.DataFrame, is_negative: pd.Series, settings: DesignSettings) -> list[str]:
    """Return the columns that are crossed with the treatments, and have their own controls or a factor's name."""
    if not settings.by:
        return []
    keys = deduplicate_names(settings.by, settings.reagent, settings.dose)
    assigned = [*keys, settings.role, settings.within, "plate", "well", *filter_names(variables, _NUISANCE_PATTERN)]
    samples = variables[~is_negative & (variables[settings.by] != "")]
    factors: list[str] = []
    pooled = []
    for name in variables.columns.difference(deduplicate_names(*assigned), sort=False):
        if not 2 <= samples[name].nunique() <= _MAX_LEVEL_COUNT:
            continue
        if (samples.groupby([*keys, *factors])[name].nunique() > 1).mean() < 0.5:
            continue
        is_within_plates = (samples.groupby("plate")[name].nunique() > 1).any()
        if filter_names([name], _FACTOR_PATTERN) or (
            is_within_plates and has_own_controls(variables, is_negative, name)
        ):
            factors.append(name)
        elif name not in (settings.treatment or ()):
            pooled.append(name)
    if pooled:
        warn(
            f"Wells that differ in {format_truncated_list(map(repr, pooled))} are treated as replicates. "
            "To score each value separately, list the column in screen.factors."
        )
    return factors


def has_own_controls(variables: pd.DataFrame, is_negative: pd.Series, name: str) -> bool:
    """Return whether nearly every non-empty value of the column `name` has two negative controls on each plate."""
    is_filled = variables[name] != ""
    return bool((is_negative[is_filled].groupby([variables["plate"], variables[name]]).sum() >= 2).mean() >= 0.75)

"""The settings of a screen's design, and their inference from the plate map's column names and values."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from medml.design.names import deduplicate_names, match_ignoring_case, normalize_name
from medml.errors import MedmlError, format_truncated_list, suggest_closest_name, warn
from medml.schema.design import DesignSettings

# Each pattern matches a whole normalized name or value. Earlier patterns have priority.
_TREATMENT_PATTERNS = (
    "(target)?gene(symbol|name)?|symbol",
    "(compound|drug|cpd|pert|perturbation)i?(name)?",
    "(gene|compound|drug|cpd|pert)(id|identifier)",
    "(treatment|target|condition|genotype|sample)(name|id)?",
)
_REAGENT_PATTERN = "(sirna|shrna|sgrna|grna|dsrna|guide|oligo|reagent|construct)(id|identifier|name|number|no)?"
_DOSE_PATTERN = "(log(10|2)?|ln)?(dose|conc|concentration)(log(10|2)?)?([pnuµμm]?m|[pnuµμm]gml)?"
_ROLE_PATTERNS = ("(well)?role", "(control|ctrl)(type|s)?", "(well|pert|sample)?type|content")
_NON_TREATMENT_PATTERN = "(well)?(row|col|column)|block|replicate|layout|notes?|comments?|.*units?"
_NEGATIVE_PATTERNS = (
    r"(neg|negative)(con|ctrl|control)?\d*|nc|(control|ctrl)(neg|negative)",
    r"dmso|vehicle|(si|sh|sg)?(scr|scrambled?|nontargeting|ntc|luciferase|[rf]?luc)(con|ctrl|control)?\d*",
    "mock|untreated",
    "(si|sh|sg)?(control|ctrl)",
)
_POSITIVE_PATTERN = r"(pos|positive)(con|ctrl|control)?\d*|(control|ctrl)(pos|positive)"
_UNTREATED_PATTERN = "empty|blank|unused|untreated|mock|nocells"
_LEVEL_PATTERN = "(very)?(low|high|lo|hi|small|large|weak|strong|mild|severe|soft|stiff|hard|short|long|slow|fast)"
_COLUMN_KEYS = ("by", "reagent", "dose", "role", "within")


def filter_names(names: Iterable[str], *patterns: str) -> list[str]:
    """Return the `names` whose normalized form matches a pattern, ordered by pattern."""
    keys = {name: normalize_name(name) for name in names}
    return [name for pattern in map(re.compile, patterns) for name, key in keys.items() if pattern.fullmatch(key)]


def find_untreated_markers(markers: Sequence[str]) -> list[str]:
    """Return the `markers` of wells without a treatment. Beside 'low' or 'high', 'medium' is a treatment."""
    markers = filter_names(markers, f"{_UNTREATED_PATTERN}|medium|{_LEVEL_PATTERN}")
    untreated = filter_names(markers, _UNTREATED_PATTERN)
    if (media := filter_names(markers, "medium")) and not filter_names(markers, _LEVEL_PATTERN):
        warn(f"Wells marked '{media[0]}' are not tested. If that is a treatment and not culture medium, rename it.")
        untreated += media
    return untreated


def find_treatment_columns(names: Iterable[str]) -> list[str]:
    """Return the `names` that denote a gene, a compound or a reagent."""
    return filter_names(names, *_TREATMENT_PATTERNS[:3], "treatment", _REAGENT_PATTERN)


def find_design_columns(names: Sequence[str], settings: DesignSettings) -> list[str]:
    """Return the `names` that `settings` refers to, or that denote a treatment, reagent, dose or block."""
    configured = deduplicate_names(*(getattr(settings, key) for key in _COLUMN_KEYS), *settings.treatment or ())
    configured += settings.factors or ()
    patterns = [re.escape(normalize_name(name)) for name in configured]
    return filter_names(names, *patterns, *_TREATMENT_PATTERNS, _REAGENT_PATTERN, _DOSE_PATTERN, "block")


def infer_design_settings(variables: pd.DataFrame, settings: DesignSettings) -> DesignSettings:
    """Validate the columns and controls in `settings` against `variables` (text, a row per well); infer the others."""
    columns: dict[str, Any] = {
        key: _resolve_column(variables, getattr(settings, key), f"screen.{key}") for key in _COLUMN_KEYS
    }
    columns["treatment"] = [_resolve_column(variables, name, "profiles.treatment") for name in settings.treatment or ()]
    if settings.factors:
        columns["factors"] = [_resolve_column(variables, name, "screen.factors") for name in settings.factors]
    settings = replace(settings, **columns)
    assigned = deduplicate_names(settings.by, settings.reagent, settings.dose, settings.within, "plate", "well")
    assigned += settings.factors or ()
    candidates = variables.drop(columns=assigned, errors="ignore")
    dose = settings.dose or _find_column(candidates, _DOSE_PATTERN)
    reagent = settings.reagent or _find_column(candidates, _REAGENT_PATTERN)
    role = settings.role or _find_column(candidates, *_ROLE_PATTERNS)
    block = settings.within or _find_column(candidates, "block")
    candidates = candidates.drop(columns=deduplicate_names(dose, role), errors="ignore")
    by = settings.by or _find_treatment_column(candidates, settings.treatment or (), reagent, dose, block)
    inferred = replace(settings, by=by, reagent=None if reagent == by else reagent, dose=dose, role=role)

    if settings.negative and not settings.role:  # Configured controls may be in any column.
        alternatives = (replace(inferred, role=column) for column in (role, *variables))
        inferred = next((each for each in alternatives if each.match_wells(variables, each.negative).any()), inferred)
    negative = _resolve_controls(variables, inferred, "negative", *_NEGATIVE_PATTERNS)
    positive = _resolve_controls(variables, inferred, "positive", _POSITIVE_PATTERN)
    if block and not settings.within:
        in_block = variables[variables[block] != ""]
        control_counts = inferred.match_wells(in_block, negative).groupby([in_block["plate"], in_block[block]]).sum()
        block = block if (control_counts >= 2).all() else None
    treatment = settings.treatment or deduplicate_names(by, dose)
    return replace(inferred, negative=negative, positive=positive, within=block, treatment=treatment)


def _resolve_column(variables: pd.DataFrame, name: str | None, config_key: str) -> str | None:
    """Return the column `name`, or the only column that differs from it in case."""
    if not name:
        return name
    if len(matches := match_ignoring_case(name, variables.columns)) != 1:
        raise MedmlError(f"{config_key}: the plate map has no column '{name}'. {suggest_closest_name(name, variables)}")
    return matches[0]


def _find_column(variables: pd.DataFrame, *patterns: str) -> str | None:
    """Return the first non-empty column that matches `patterns`, preferring one that is not constant."""
    names = [name for name in filter_names(variables, *patterns) if (variables[name] != "").any()]
    return next((name for name in names if variables[name].nunique() > 1), next(iter(names), None))


def _find_treatment_column(
    candidates: pd.DataFrame, treatment: Sequence[str], reagent: str | None, dose: str | None, block: str | None
) -> str | None:
    if configured := [name for name in treatment if name in candidates and name != reagent]:
        return _find_column(candidates[configured], *_TREATMENT_PATTERNS) or configured[0]
    if column := _find_column(candidates, *_TREATMENT_PATTERNS) or reagent:
        return column
    excluded = filter_names(candidates, _NON_TREATMENT_PATTERN)
    others = [name for name in candidates if name not in excluded and candidates[name].nunique() > 1]
    if dose:  # Any column is preferable to merging the dose series of different compounds.
        return block or next(iter(others), None)
    return others[0] if len(others) == 1 else None


def _resolve_controls(variables: pd.DataFrame, settings: DesignSettings, key: str, *patterns: str) -> list[str]:
    """Return the markers for `key` ("negative" or "positive"): the configured ones, else those matching `patterns`."""
    markers, configured = settings.get_markers(variables), getattr(settings, key)
    if configured is not None:
        if absent := [marker for marker in configured if not settings.match_wells(variables, [marker]).any()]:
            quoted = format_truncated_list(map(repr, absent))
            message = f"screen.{key}: no measured well is marked {quoted} in the plate map."
            if key == "negative" and len(absent) == len(configured) and not filter_names(absent, patterns[0]):
                raise MedmlError(f"{message} {suggest_closest_name(absent[0], markers)}")
            warn(message)
        return list(configured)
    markers = filter_names(markers, "|".join(patterns))
    for pattern in patterns:
        matches = filter_names(markers, pattern)
        # A generic 'control' that covers several genes mixes negative and positive controls.
        is_match = settings.match_wells(variables, matches)
        is_mixed = settings.by and variables[settings.by][is_match].nunique() > len(matches)
        if matches and not (is_mixed and pattern == _NEGATIVE_PATTERNS[-1]):
            return matches
    return []

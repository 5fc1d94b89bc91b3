"""The hits of a screen: the perturbations with a significant effect."""

from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from medml.report.columns import Column, make_numeric_columns, make_text_columns
from medml.report.components import Card, Figure, Finding, Gallery, Section, Table, Tooltip
from medml.report.drawing import QUARTER_WIDTH, Plot, estimate_margin, set_percent_ticks
from medml.report.effects import add_largest_effects, describe_effect, format_magnitude
from medml.report.formatting import format_count, format_fixed, format_number, format_percent, join_names
from medml.report.names import capitalize_name, get_readout_name, pluralize_noun, truncate_name
from medml.report.palette import DARK_GRAY, GRAY, LIGHT_GRAY, LegendEntry, make_group_entry
from medml.report.results import Results
from medml.report.screens import MAX_READOUTS, format_effect, get_perturbation_noun, get_screen_table
from medml.report.thumbnail_queue import ThumbnailQueue, WellKey
from medml.report.wells import read_well_designs
from medml.schema.design import ControlRole

MAX_SUMMARY_HITS = 8
MAX_THUMBNAIL_HITS = 30
MAX_ROW_TOOLTIPS = 500
MAX_PLOTTED_HITS = 15
MAX_GALLERY_HITS = 5
TOXIC_CELL_LOSS = 0.5  # fraction of cells
_MIN_RELATIVE_EFFECT = 1e-12  # A smaller one is rounding error, and is shown as 0.
_LAYOUT_COLUMNS = ["plate", "well", "time", "treatment", "block", "role"]


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if not (summary := results.get_summary("screen")):
        return None
    noun, fdr = get_perturbation_noun(results), format_percent(summary["fdr"])
    introduction = (
        f"A {noun} is a hit if its wells differ from the baseline by more than wells vary anyway. At a false discovery "
        f"rate of {fdr}, no more than that share of a readout's hits is expected to be false."
    )
    if (table := get_screen_table(results, "hits")).empty:
        return Section("hits", "Hits", introduction, [], _build_finding(results, table))
    table = add_largest_effects(results, table)
    hits, wells = (
        _select_primary_rows(table, summary["primary"]),
        _read_wells(results) if thumbnails else pd.DataFrame(),
    )
    tooltips = _build_tooltips(thumbnails, wells, table, hits)
    cards = [
        _build_table_card(results, table, tooltips),
        _build_gallery_card(thumbnails, wells, hits),
        _build_reagent_card(results, hits),
        _build_volcano_card(results, table, tooltips),
    ]
    return Section("hits", "Hits", introduction, cards, _build_finding(results, hits), _collect_warnings(results, hits))


def _select_primary_rows(table: pd.DataFrame, primary: str | None) -> pd.DataFrame:
    """Return one row per hit, best first. Fractions sum to 1, so one that increased is preferred to a decrease."""
    hits = table[table["hit"]]
    is_decreased_fraction = (
        hits["readout"].str.startswith("fraction_") & (hits["effect"] < 0) & (hits["readout"] != primary)
    )
    rows = hits.loc[is_decreased_fraction.sort_values(kind="stable").index].drop_duplicates("item")
    return rows.set_index("item", drop=False).loc[hits["item"].unique()].reset_index(drop=True)


def _build_finding(results: Results, hits: pd.DataFrame) -> Finding:
    summary, noun = results.get_summary("screen"), get_perturbation_noun(results)
    if not summary["tested"]:
        return Finding("Hits", f"No {noun} could be tested.", "That takes scored wells besides the controls.", 8)
    scope = f"{format_count(summary['tested'], noun)}, at a false discovery rate of {format_percent(summary['fdr'])}"
    if hits.empty:
        return Finding("Hits", f"No hit among {scope}.", "A small effect may still have been missed.", 8)
    is_primary = hits["readout"] == summary["primary"]
    top, sentences = (hits[is_primary] if summary["primary"] else hits).head(MAX_SUMMARY_HITS), []
    if top.empty:
        sentences.append(f"None is a hit in {get_readout_name(summary['primary'])}, the primary readout.")
    for (readout, is_increase), rows in top.groupby(["readout", top["effect"] > 0], sort=False):
        names = (f"{truncate_name(row.item, 60)} ({describe_effect(row)})" for row in rows.itertuples())
        sentences.append(f"{'Higher' if is_increase else 'Lower'} {get_readout_name(readout)}: {join_names(names)}.")
    if len(hits) > len(top):
        sentences.append(f"The table has {len(hits) - len(top):,} more.")
    return Finding("Hits", f"{format_count(len(hits), 'hit')} among {scope}.", " ".join(sentences), 8)


def _collect_warnings(results: Results, hits: pd.DataFrame) -> list[str]:
    warnings = []
    if names := join_names(hits["item"][(hits["cell_loss"] > TOXIC_CELL_LOSS) & (hits["readout"] != "count")], 5):
        warnings.append(f"Over half of the cells were lost with {names}, so the effect may be toxicity.")
    if "reagent" in results.platemap_columns and (names := join_names(hits["item"][hits["agreeing"] == 1], 5)):
        warnings.append(f"Only one reagent speaks for {names}, so the effect may be off target.")
    return warnings


def _describe_effect(row: Any) -> str:
    return f"{get_readout_name(row.readout)} {format_effect(row.readout, row.effect)}"


def _build_tooltips(
    thumbnails: ThumbnailQueue, wells: pd.DataFrame, table: pd.DataFrame, hits: pd.DataFrame
) -> list[Tooltip]:
    """Return a tooltip for each row of `table`."""
    tooltips = []
    top_hits = set(hits[["item", "readout"]].head(MAX_THUMBNAIL_HITS).itertuples(index=False, name=None))
    for index, row in enumerate(table[["item", "readout", "time", "effect", "z", "q"]].itertuples()):
        line = f"{_describe_effect(row)}, z = {format_fixed(row.z)}, q = {format_number(row.q)}"
        has_thumbnails = thumbnails and (index < MAX_THUMBNAIL_HITS or (row.item, row.readout) in top_hits)
        requests = _request_thumbnails(thumbnails, wells, row) if has_thumbnails else []
        tooltips.append(Tooltip(row.item, [line], requests))
    return tooltips


def _read_wells(results: Results) -> pd.DataFrame:
    """Return each well's z scores and its `item`, which is not a plate map column if wells have no replicates."""
    layout = pd.read_parquet(results.paths["profiles/layout.parquet"], columns=_LAYOUT_COLUMNS)
    return layout.merge(results.get_table("screen/wells.csv").filter(regex="^(plate|well|time|z_.*)$"))


def _select_wells(wells: pd.DataFrame, hit: Any) -> tuple[list[WellKey], list[WellKey]]:
    """Return the three most affected wells of `hit`, and three negative controls from the block of the first."""
    z_column = f"z_{hit.readout}"
    if z_column not in wells:  # The profile has no score per well.
        return [], []
    wells = wells[[*_LAYOUT_COLUMNS, z_column]]

    def select_scored(column: str, value: str, control: str) -> list[dict[str, Any]]:
        rows = (row for row in wells[wells[column] == value].to_dict("records") if row["role"] == control)
        return [row for row in rows if pd.notna(row[z_column]) and hit.time in ("", row["time"])]

    treated = sorted(select_scored("treatment", hit.item, ControlRole.NONE), key=lambda row: -hit.z * row[z_column])[:3]
    controls = select_scored("plate", treated[0]["plate"], ControlRole.NEGATIVE) if treated else []
    controls = [row for row in controls if row["block"] == treated[0]["block"]][:3]
    get_key = itemgetter("plate", "well", "time")
    return list(map(get_key, treated)), list(map(get_key, controls))


def _request_thumbnails(thumbnails: ThumbnailQueue, wells: pd.DataFrame, hit: Any) -> list[tuple[str, int]]:
    treated, controls = _select_wells(wells, hit)
    if not treated:
        return []
    names = join_names(dict.fromkeys(well for _, well, _ in treated))
    requests = [(f"At random from its most affected wells: {names}", thumbnails.request_wells("hits", treated, 12))]
    class_name = hit.readout.removeprefix("fraction_")
    if class_name != hit.readout and class_name in thumbnails.results.classes and hit.effect > 0:
        requests.append((f"Their surest {class_name}", thumbnails.request_wells("hits", treated, 6, class_name)))
    if controls:
        requests.append(("At random from negative controls", thumbnails.request_wells("hits", controls, 6)))
    return requests


def _build_gallery_card(thumbnails: ThumbnailQueue, wells: pd.DataFrame, hits: pd.DataFrame) -> Card | None:
    if not thumbnails or hits.empty:
        return None
    top = list(hits.head(MAX_GALLERY_HITS).itertuples())
    groups = [(f"{hit.item}: {_describe_effect(hit)}", _select_wells(wells, hit)[0]) for hit in top]
    groups.append(("Negative controls", _select_wells(wells, top[0])[1]))
    rows = [(LegendEntry(title), thumbnails.request_wells("top hits", keys, 12)) for title, keys in groups if keys]
    caption = "Nuclei drawn at random from each hit's three most affected wells."
    if thumbnails.results.model.get("classes"):
        caption += " The word under a picture is the class that the model gave it."
    return Card("What the top hits look like", caption, Gallery(rows), name="top_hits") if rows else None


def _get_readout_scales(table: pd.DataFrame) -> np.ndarray:
    """Return a column vector with the largest absolute effect in each row's readout."""
    return table["effect"].abs().groupby(table["readout"]).transform("max").to_numpy()[:, None]


def _get_dose_units(results: Results, table: pd.DataFrame) -> pd.Series | str:
    if table["dose"].isna().all():
        return ""
    units = read_well_designs(results).drop_duplicates(["treatment", "dose"]).rename(columns={"treatment": "item"})
    return table[["item", "dose"]].merge(units, "left")["unit"].fillna("")


def _build_table_card(results: Results, table: pd.DataFrame, tooltips: list[Tooltip]) -> Card:
    noun, is_fraction = capitalize_name(get_perturbation_noun(results)), table["readout"].str.startswith("fraction_")
    effects = table[["effect", "largest"]].mul(np.where(is_fraction, 100, 1), axis=0)
    effects = effects.mask(effects.abs().to_numpy() < _MIN_RELATIVE_EFFECT * _get_readout_scales(table), 0)
    reagent_titles = {"agreeing": "Agreeing reagents", "reagents": "All reagents"}
    columns = [
        Column(noun, table["item"]),
        Column("Hit", np.where(table["hit"], "yes", np.where(table["p"].isna(), "untested", "no")).tolist()),
        Column("Readout", table["readout"].map(get_readout_name)),
        *make_numeric_columns(effects, {"effect": "Effect", "largest": "Largest effect"}, format_magnitude),
        *make_numeric_columns(table, {"z": "z"}, format_fixed),
        *make_numeric_columns(table, {"q": "q"} | (reagent_titles if "reagent" in results.platemap_columns else {})),
        *make_text_columns(table.assign(evidence=table["evidence"].str.replace("_", " ")), {"evidence": "Evidence"}),
        *make_numeric_columns(table, {"percent_of_control": "% of control"}),
        *make_text_columns(table, {"stratum": "In"}),
        *make_numeric_columns(table, {"dose": "At dose"}),
        *make_text_columns(table.assign(unit=_get_dose_units(results, table)), {"unit": "Unit", "time": "At time"}),
        *make_numeric_columns(table, {"wells": "Wells"}),
        *make_numeric_columns(1 - table[["cell_loss"]], {"cell_loss": "Cell count, of controls"}, format_percent),
    ]
    caption = (
        "Effect is the change from the baseline, in the readout's units or for a fraction in percentage points. z is "
        "the same in standard deviations of a well. q is the lowest false discovery rate at which the row is a hit."
    )
    if table["largest"].notna().any():
        caption += " Effect, dose and time are those of the strongest evidence; the largest effect may lie elsewhere."
    caption += " The effect of the profile is its mean average precision." if "profile" in set(table["readout"]) else ""
    caption += " Point at a top row to see its nuclei." if any(tooltip.thumbnails for tooltip in tooltips) else ""
    body = Table(columns, tooltips[:MAX_ROW_TOOLTIPS], table["hit"].tolist())
    return Card(f"{pluralize_noun(noun)}, best first", caption, body, ["screen/hits.csv"], "hits")


def _make_readout_entry(results: Results, readout: str) -> LegendEntry:
    """A class fraction or probability has the color of its class."""
    class_name = readout.removeprefix("fraction_").removeprefix("p_")
    if class_name != readout and class_name in results.classes:
        return results.classes[class_name]._replace(name=get_readout_name(readout))
    return make_group_entry(get_readout_name(readout), results.get_summary("screen")["readouts"].index(readout))


def _build_reagent_card(results: Results, hits: pd.DataFrame) -> Card | None:
    if hits.empty or "reagent" not in results.platemap_columns:
        return None
    top = hits[["item", "readout"]].head(MAX_PLOTTED_HITS)
    table = top.assign(y=range(len(top))).merge(get_screen_table(results, "reagents")).dropna(subset="z")
    if table.empty:
        return None
    plot = Plot("z of each reagent", height=70 + 26 * len(top), left=estimate_margin(top["item"]))
    plot.axes.axvspan(-2, 2, color=LIGHT_GRAY, alpha=0.4, linewidth=0)
    z_ranges = table.groupby("y")["z"].agg(["min", "max"])
    plot.draw_lines(z_ranges, np.c_[z_ranges.index, z_ranges.index], LIGHT_GRAY)
    legend = {readout: _make_readout_entry(results, readout) for readout in table["readout"]}
    for readout, rows in table.groupby("readout"):
        plot.draw_points(rows["z"], rows["y"], legend[readout].color, 9, marker=legend[readout].marker, alpha=0.85)
    plot.set_row_labels(top["item"].tolist())
    targets = [(row.z, row.y, Tooltip(row.reagent, [_describe_effect(row)])) for row in table.itertuples()]
    caption = "A dot for each reagent of the top hits. Several beyond the grey band, where most inactive wells lie, "
    caption += "make an off-target effect unlikely."
    figure = Figure([plot.render_panel(targets)], list(legend.values()))
    return Card("Do the reagents agree?", caption, figure, ["screen/reagents.csv"], "reagents")


def _build_volcano_card(results: Results, table: pd.DataFrame, tooltips: list[Tooltip]) -> Card | None:
    tested = table.dropna(subset=["p", "effect"])
    if tested["item"].nunique() < 4:
        return None
    panels, readouts = [], tested["readout"].unique()
    size = QUARTER_WIDTH | ({"width": 304, "height": 230} if len(readouts) > 1 else {"width": 560, "height": 340})
    for readout in readouts[:MAX_READOUTS]:
        rows = tested[tested["readout"] == readout].assign(y=lambda rows: -np.log10(rows["p"].clip(lower=1e-300)))
        plot = Plot("Effect", "−log₁₀ p", get_readout_name(readout), **size)
        plot.axes.axvline(0, color=LIGHT_GRAY, linewidth=1)
        for is_hit, points in rows.groupby("hit"):
            color, marker_size, alpha = (DARK_GRAY, 6, 0.9) if is_hit else (GRAY, 4, 0.5)
            plot.draw_points(points["effect"], points["y"], color, marker_size, alpha=alpha)
        top = rows[rows["hit"]].head(MAX_SUMMARY_HITS)
        plot.set_point_labels(top["effect"], top["y"], top["item"])
        plot.axes.set_ylim(0, 1.12 * max(rows["y"].max(), 3))
        if readout.startswith("fraction_"):
            set_percent_ticks(plot.axes.xaxis)
        targets = rows[["effect", "y"]].itertuples()
        panels.append(plot.render_panel((x, y, tooltips[index]) for index, x, y in targets))
    noun = get_perturbation_noun(results)
    caption = f"A point for each {noun}: the higher, the stronger the evidence. Point at one for its name."
    caption += f" The first {MAX_READOUTS} readouts are drawn." if len(readouts) > MAX_READOUTS else ""
    figure = Figure(panels, [LegendEntry("hit", DARK_GRAY), LegendEntry("no hit", GRAY)])
    return Card("Effect and evidence", caption, figure, ["screen/hits.csv"], "volcano")

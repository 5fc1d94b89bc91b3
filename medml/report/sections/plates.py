"""Plate heat maps and the separation of the controls."""

import numpy as np
import pandas as pd

from medml.report.columns import Column, make_numeric_columns, make_text_columns
from medml.report.components import Card, Figure, Finding, Section, Table, Tooltip
from medml.report.drawing import DASHED, QUARTER_WIDTH, Plot, set_category_ticks, set_integer_ticks, set_percent_ticks
from medml.report.formatting import format_count, format_fixed, format_number, join_names
from medml.report.names import get_readout_name, truncate_name
from medml.report.palette import DARK_GRAY, GRAY, make_group_entry
from medml.report.plate_maps import build_plate_map_card
from medml.report.results import Results
from medml.report.screens import describe_baseline, get_screen_table, sort_time_points
from medml.report.thumbnail_queue import ThumbnailQueue
from medml.report.wells import read_well_designs
from medml.schema.design import FAILED, PLATE_WELL_KEY, ControlRole

EXCELLENT_Z_PRIME = 0.5
MAX_BLOCK_PANELS = 6
MAX_POINTS = 3000  # per kind of well


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if not results.get_summary("screen"):
        return None
    plates, finding = get_screen_table(results, "plates"), None
    introduction = f"Each well is compared with {describe_baseline(results)}."
    cards: list[Card | None] = [build_plate_map_card(results, thumbnails)]
    if len(plates) and len(scored := plates.dropna(subset="z_prime")):
        time = sort_time_points(scored["time"])[-1]
        scored = scored[scored["time"] == time]
        scored["z_prime"] = _select_z_primes(scored)
        medians = scored.groupby("readout")["z_prime"].median().sort_values(ascending=False, kind="stable")
        if (primary := results.get_summary("screen")["primary"]) in medians:
            medians = medians[[primary]]
        best = scored[scored["readout"] == medians.index[0]]
        cards += [
            _build_control_card(results, scored, medians.index, time),
            _build_z_prime_card(best),
            _build_trend_card(best),
        ]
        finding = _build_finding(best, len(medians), time)
    else:
        introduction += " There is no Z′, which takes two controls of each kind on a plate, or one on each of three."
    return Section("plates", "Plates", introduction, [*cards, _build_quality_card(plates)], finding)


def _select_z_primes(plates: pd.DataFrame) -> pd.Series:
    """Use the robust Z′ where standard deviations are pooled across plates, which a few failed controls dominate."""
    return plates["z_prime"].mask(plates["is_pooled"].eq(True), plates["robust_z_prime"])


def _build_finding(rows: pd.DataFrame, readout_count: int, time: str) -> Finding:
    values, median = rows["z_prime"], rows["z_prime"].median()
    verdict = "stand well apart" if median >= EXCELLENT_Z_PRIME else "stand narrowly apart" if median > 0 else "overlap"
    text = f"That is for {get_readout_name(rows['readout'].iloc[0])}"
    text += f", the best of {readout_count} readouts" if readout_count > 1 else ""
    text += f", at time {time}" if time else ""
    if "block" in rows and 1 < len(rows) == rows["block"].nunique() <= MAX_BLOCK_PANELS:
        text += ": " + join_names(f"{format_fixed(row.z_prime)} with {row.block}" for row in rows.itertuples())
    elif len(values) > 1:
        plates = format_count(len(values), "block" if "block" in rows else "plate")
        text += f": the median of {plates}, from {format_fixed(values.min())} to {format_fixed(values.max())}"
    text += ", with robust standard deviations across plates" if rows["is_pooled"].any() else ""
    if len(failed := rows["plate"][rows["status"] == FAILED].unique()):
        text += f". {format_count(len(failed), 'plate')} failed and could not be scored: {join_names(failed, 5)}"
    text += f". From {EXCELLENT_Z_PRIME} up, an assay is excellent."
    return Finding("Controls", f"The controls {verdict}: Z′ is {format_fixed(median)}.", text, 6)


def _build_control_card(results: Results, scored: pd.DataFrame, readouts: pd.Index, time: str) -> Card:
    """Draw a panel per readout and, if there are at most `MAX_BLOCK_PANELS` blocks, per block."""
    wells = results.select_rows("screen/wells.csv", time=time).sample(frac=1, random_state=0)
    wells = wells.groupby("control").head(MAX_POINTS).reset_index(drop=True)
    blocks = wells[PLATE_WELL_KEY].merge(read_well_designs(results), "left", PLATE_WELL_KEY)["block"]
    position = wells["control"].map({ControlRole.NEGATIVE: 0, ControlRole.NONE: 1, ControlRole.POSITIVE: 2})
    x = position + np.random.default_rng(0).uniform(-0.28, 0.28, len(wells))
    has_blocks = "block" in scored and scored["block"].nunique() <= MAX_BLOCK_PANELS
    groups = [
        (readout, block, plates["z_prime"])
        for readout in readouts[: 2 if has_blocks else 4]
        for block, plates in scored[scored["readout"] == readout].groupby("block" if has_blocks else "time")
    ]
    panels, size = [], QUARTER_WIDTH | {"height": 230, "left": 58} if len(groups) > 2 else {}
    for readout, block, z_primes in groups:
        title = f"{'median ' if len(z_primes) > 1 else ''}Z′ = {format_fixed(z_primes.median())}"
        title = f"{truncate_name(block, 14)}: {title}" if has_blocks else title
        plot = Plot(f"Wells at time {time}" if time else "Wells", get_readout_name(readout), title, **size)
        is_scored = wells[f"z_{readout}"].notna() & (blocks == block if has_blocks else True)
        for rows, color in ((is_scored & (position == 1), GRAY), (is_scored & (position != 1), DARK_GRAY)):
            plot.draw_points(x[rows], wells.loc[rows, readout], color, 4.5 if len(wells) < 500 else 2.5, alpha=0.7)
        set_category_ticks(plot.axes.xaxis, ["negative", "other", "positive"])
        plot.axes.set_xlim(-0.5, 2.5)
        if readout.startswith("fraction_"):
            set_percent_ticks(plot.axes.yaxis)
        panels.append(plot.render_panel())
    caption = (
        "A dot for each well, in the readouts that part the controls best. Z′ is 1 less three times the sum of their "
        "standard deviations over the gap between them: below 0 they overlap. With few controls it is uncertain."
    )
    data = wells[[*PLATE_WELL_KEY, "time", "control", *dict.fromkeys(readout for readout, _, _ in groups)]]
    return Card("Controls", caption, Figure(panels), ["screen/wells.csv"], "controls", data, is_wide=len(panels) > 1)


def _build_z_prime_card(rows: pd.DataFrame) -> Card | None:
    if len(rows) < 3:
        return None
    plot = Plot("Plate, in order of name", f"Z′ of {get_readout_name(rows['readout'].iloc[0])}")
    x, y = np.arange(len(rows)) + 1, rows["z_prime"].clip(lower=-2)
    plot.draw_points(x, y, size=6)
    plot.axes.axhline(EXCELLENT_Z_PRIME, **DASHED)
    plot.axes.set_ylim(min(y.min(), 0) - 0.1, 1)
    set_integer_ticks(plot.axes.xaxis)
    records = rows.itertuples()
    tooltips = [Tooltip(row.plate, [getattr(row, "block", ""), f"Z′ = {format_fixed(row.z_prime)}"]) for row in records]
    caption = f"Plates above the dashed line, {EXCELLENT_Z_PRIME}, are excellent. Values below −2 are drawn at −2."
    figure = Figure([plot.render_panel(zip(x, y, tooltips, strict=True))])
    return Card("Z′ of each plate", caption, figure, ["screen/plates.csv"], "z_prime", is_wide=False)


def _build_trend_card(rows: pd.DataFrame) -> Card | None:
    if len(rows) < 3:
        return None
    plot, rows = (
        Plot("Plate, in order of name", get_readout_name(rows["readout"].iloc[0])),
        rows.assign(x=range(1, len(rows) + 1)),
    )
    legend, targets = [], []
    for index, role in enumerate((ControlRole.NEGATIVE, ControlRole.POSITIVE)):
        legend.append(entry := make_group_entry(f"{role} controls", index))
        plot.draw_points(rows["x"], rows[f"{role}_mean"], entry.color, 5, marker=entry.marker)
        for x, y, plate in rows[["x", f"{role}_mean", "plate"]].itertuples(index=False):
            targets.append((x, y, Tooltip(plate, [f"{entry.name}: {format_number(y)}"])))
    if len(failed := rows[rows["status"] == FAILED]):
        plot.draw_lines(failed[["x", "x"]], failed[["negative_mean", "positive_mean"]])
    set_integer_ticks(plot.axes.xaxis)
    caption = "The mean of each plate's controls. A step or a trend points to a change of batch or instrument."
    caption += " A line joins the controls of a failed plate." if len(failed) else ""
    figure = Figure([plot.render_panel(targets)], legend)
    return Card("Controls across plates", caption, figure, ["screen/plates.csv"], "control_trend", is_wide=False)


def _build_quality_card(plates: pd.DataFrame) -> Card | None:
    if plates.empty:
        return None
    medians = _select_z_primes(plates).groupby(plates["readout"]).transform("median")
    plates = plates.loc[medians.sort_values(ascending=False, kind="stable").index]
    z_primes = _select_z_primes(plates)
    verdicts = np.select(
        [z_primes >= EXCELLENT_Z_PRIME, z_primes > 0, z_primes <= 0],
        ["well apart", "narrowly apart", "overlap"],
        "no Z′",
    )
    titles = {"z_prime": "Z′", "robust_z_prime": "Robust Z′", "ssmd": "SSMD", "replicate_r": "Replicate r"}
    columns = [
        *make_text_columns(plates, {"plate": "Plate", "block": "Block", "time": "Time"}),
        Column("Readout", plates["readout"].map(get_readout_name)),
        Column("Controls", plates["status"].mask(plates["status"] == "ok", verdicts)),
        *make_numeric_columns(plates, {"negatives": "Negative controls", "positives": "Positive controls"}),
        *make_numeric_columns(plates, titles | {"edge_effect": "Edge effect"}, format_fixed),
    ]
    caption = (
        "The readouts that part the controls best come first. In one that the positive control does not affect, they "
        "overlap. Robust Z′ uses medians. SSMD is the gap between the controls over its standard deviation. "
        "Replicate r is the correlation of wells with their replicates, and the edge effect is the outer wells' z less "
        "the rest's, before it is removed."
    )
    caption += (
        " With controls pooled across plates, the verdict is by the robust Z′." if plates["is_pooled"].any() else ""
    )
    return Card("Plate quality", caption, Table(columns), ["screen/plates.csv"])

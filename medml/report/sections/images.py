"""Image quality metrics and examples of the segmentation."""

import numpy as np
import pandas as pd

from medml.report.columns import Column, make_numeric_columns
from medml.report.components import Card, Figure, Gallery, Section, Table
from medml.report.drawing import Plot
from medml.report.formatting import format_count, format_number, format_percent
from medml.report.palette import LegendEntry
from medml.report.results import Results
from medml.report.thumbnail_queue import ThumbnailQueue
from medml.schema.fields import READABLE
from medml.screen.exclusions import MAX_SATURATION, find_defective_fields
lazy from medml.report.preview import select_display_channel

_FLAG_DESCRIPTIONS = {
    "blurred": "had under half of the plate's usual focus",
    "saturated": f"had over {format_percent(MAX_SATURATION)} of the nuclear stain's pixels saturated",
}


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if not (config := results.config).images:
        return None
    fields = results.select_rows("images.csv", status=READABLE)
    defects = find_defective_fields(fields)
    flags = pd.DataFrame({flag: defects == flag for flag in _FLAG_DESCRIPTIONS} | {"no nuclei": fields["objects"] == 0})
    is_excluded = "profiles" in config.steps and not config.profiles.keep_defective_fields
    treatment = "excluded from well statistics" if is_excluded else "analysed like the rest"
    warnings = [
        f"{count:,} of {format_count(len(fields), 'field')} {description}, and {'was' if count == 1 else 'were'} "
        f"{treatment}: see Image quality."
        for flag, description in _FLAG_DESCRIPTIONS.items()
        if (count := flags[flag].sum())
    ]
    introduction = f"The median field holds {format_count(fields['objects'].median(), 'nucleus')}"
    if pd.notna(diameter := fields["diameter"].median()) and "nuclei" not in config.images.mask_directories:
        introduction += f", and nuclei were sought at about {diameter:.0f} pixels across"
        if pd.notna(pixel_size := fields["pixel_size"].median()):
            introduction += f" ({format_number(diameter * pixel_size)} µm)"
    cards = [
        _build_segmentation_card(thumbnails),
        _build_histogram_card(fields),
        _build_flag_card(fields, flags, treatment),
    ]
    return Section("images", "Image quality", f"{introduction}.", cards, warnings=warnings)


def _build_segmentation_card(thumbnails: ThumbnailQueue) -> Card:
    fields = thumbnails.fields.sort_values("objects", kind="stable")
    nonempty = fields[fields["objects"] > 0] if fields["objects"].any() else fields
    titles: dict[str, str] = {}
    for title, field_id in (
        ("A typical field", nonempty.index[len(nonempty) // 2]),
        ("Most nuclei", fields.index[-1]),
        ("Fewest nuclei", fields.index[0]),
        ("Least sharp", nonempty["focus"].idxmin()),
        *(("At random", field_id) for field_id in np.random.default_rng(0).permutation(nonempty.index)[:6]),
    ):
        titles.setdefault(field_id, title)
    rows = []
    for field_id, title in list(titles.items())[:6]:
        nuclei = format_count(fields.at[field_id, "objects"], "nucleus")
        rows.append((LegendEntry(title), thumbnails.request_field(field_id, f"{nuclei} in {field_id}")))
    caption = "Each nucleus should have one outline of its own. If they are split or merged, set segment.diameter. "
    if (config := thumbnails.results.config).has_cells or config.segment.spots:
        shown = select_display_channel(config, thumbnails.channel_names)
        caption += f"The stain is {shown}, with nuclei in yellow, any cells in light blue and any spots in orange. "
    caption += "A large field shows its middle. Click to enlarge."
    return Card("Outlines", caption, Gallery(rows, is_multichannel=False), ["images.csv"], "segmentation")


def _build_histogram_card(fields: pd.DataFrame) -> Card | None:
    if len(fields) < 5:
        return None
    panels = []
    for values, label in (
        (fields["objects"], "Nuclei in the field"),
        (fields["focus"], "Focus (higher is sharper)"),
        (100 * fields["saturation"], "Saturated pixels (%)"),
    ):
        plot = Plot(label, "Fields", width=304, height=205)
        plot.draw_histogram(values, range=(0, values.max() or 1))
        panels.append(plot.render_panel())
    caption = "Fields far from the rest deserve a look. Focus compares fields of one study, and has no absolute scale."
    return Card("Counts, focus and saturation", caption, Figure(panels), ["images.csv"], "image_quality")


def _build_flag_card(fields: pd.DataFrame, flags: pd.DataFrame, treatment: str) -> Card | None:
    if (fields := fields[flags.any(axis=1)]).empty:
        return None
    columns = [
        Column("Image", fields["image"]),
        Column("Flag", [", ".join(flags.columns[row]) for row in flags.loc[fields.index].to_numpy()]),
        *make_numeric_columns(fields, {"objects": "Nuclei", "focus": "Focus"}),
        *make_numeric_columns(fields, {"saturation": "Saturated"}, format_percent),
    ]
    caption = f"Blurred and saturated fields were {treatment}. To exclude a whole well, list it in screen.exclude."
    return Card("Fields that stand out", caption, Table(columns), ["images.csv"])

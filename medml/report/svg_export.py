"""Export of a figure or matrix as a standalone SVG document, with its title and legend."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil

from matplotlib.lines import Line2D

from medml.report.components import Figure, Matrix, Panel
from medml.report.drawing import create_figure, estimate_margin, render_figure
from medml.report.names import truncate_name
from medml.report.palette import LegendEntry
from medml.report.svg import CHARACTER_WIDTH, render_rectangle, render_text

_MAX_WIDTH = 940  # pixels; further panels wrap to the next row


def render_svg_document(title: str, body: Figure | Matrix) -> str:
    figure = Figure([render_matrix(body)]) if isinstance(body, Matrix) else body
    elements = [render_text(8, 18, title, "start", font_weight="bold")]
    x, y, width, height = 0.0, 28.0, 16 + 7.5 * len(title), 28.0
    for panel in figure.panels:
        if x and x + panel.width > _MAX_WIDTH:
            x, y = 0, height
        elements.append(f'<g transform="translate({x:g} {y:g})">{panel.svg}</g>')
        x += panel.width
        width, height = max(width, x), max(height, y + panel.height)
    if figure.legend:
        legend = _render_legend(figure.legend, width)
        elements.append(f'<g transform="translate(0 {height:g})">{legend.svg}</g>')
        width, height = legend.width, height + legend.height
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'viewBox="0 0 {width:g} {height + 8:g}" width="{width:g}pt" height="{height + 8:g}pt" '
        'font-family="Arial, Helvetica, sans-serif" font-size="12" stroke-linejoin="round">\n'
        f"{'\n'.join(elements)}\n</svg>\n"
    )


def _render_legend(entries: Sequence[LegendEntry], min_width: float) -> Panel:
    labels = [truncate_name(entry.name, 50) for entry in entries]
    column_width = 40 + estimate_margin(labels, 50)
    width = max(min_width, column_width)
    column_count = min(int(width // column_width), len(entries))
    height = 10 + 18 * ceil(len(entries) / column_count)
    return Panel(_draw_legend(tuple(entries), tuple(labels), column_count, height), width, height)


@lru_cache(maxsize=64)  # many figures have the same legend
def _draw_legend(entries: tuple[LegendEntry, ...], labels: tuple[str, ...], column_count: int, height: float) -> str:
    handles = [
        Line2D([], [], color=color, ls=marker) if "-" in marker else Line2D([], [], color=color, ls="", marker=marker)
        for _, color, marker in entries
    ]
    figure = create_figure(_MAX_WIDTH, height)
    figure.legend(handles, labels, loc="upper left", ncols=column_count, frameon=False)
    return render_figure(figure)


def render_gallery(rows: Sequence[tuple[str, Sequence[Sequence[str]]]]) -> Figure:
    """Return a panel per (heading, thumbnails) row. A thumbnail starts with its data URI and its caption."""
    panels, size = [], 300 if all(len(images) == 1 for _, images in rows) else 74
    for heading, images in rows:
        elements, column_count = [render_text(8, 16, truncate_name(heading, 120), "start")], _MAX_WIDTH // (size + 4)
        for index, (source, caption, *_) in enumerate(images):
            x, y = 8 + index % column_count * (size + 4), 22 + index // column_count * (size + 16)
            elements.append(f'<image x="{x}" y="{y}" width="{size}" height="{size}" xlink:href="{source}"/>')
            elements.append(render_text(x, y + size + 11, truncate_name(caption, size // 5), "start", 9))
        height = 24 + ceil(len(images) / column_count) * (size + 16)
        panels.append(Panel("".join(elements), size + 12 if size > 74 else _MAX_WIDTH + 4, height))
    return Figure(panels)


def render_matrix(matrix: Matrix, cell_size: float = 38) -> Panel:
    """Render without matplotlib, which would take seconds for the wells of a screen."""
    rows, columns = ([truncate_name(entry.name, 24) for entry in axis] for axis in (matrix.rows, matrix.columns))
    font_size = min(12, 0.55 * cell_size)
    is_vertical = CHARACTER_WIDTH * font_size / 12 * max(map(len, columns)) > cell_size - 2
    left, top = 16 + estimate_margin(rows, 24), 20 + (estimate_margin(columns, 24) if is_vertical else 20)
    width, height, center = cell_size * len(columns), cell_size * len(rows), cell_size / 2
    elements = [
        render_text(left + width / 2, 14, matrix.column_title),
        render_text(14, top + height / 2, matrix.row_title, is_vertical=True),
    ]
    offset, anchor = (center + 4, "start") if is_vertical else (center, "middle")
    for column, name in enumerate(columns):
        elements.append(
            render_text(left + column * cell_size + offset, top - 6, name, anchor, font_size, is_vertical=is_vertical)
        )
    for row, (name, cells) in enumerate(zip(rows, matrix.cells, strict=True)):
        y = top + row * cell_size
        elements.append(render_text(left - 6, y + center + 4, name, "end", font_size))
        for column, cell in enumerate(cells):
            x = left + column * cell_size
            elements.append(render_rectangle(x, y, cell_size - 1, cell_size - 1, cell.fill_color))
            elements.append(render_text(x + center, y + center + 4, cell.text, fill=cell.text_color))
    return Panel("".join(elements), left + width + 12, top + height + 8)

"""SVG text and rectangle elements, for the exports of plates, matrices and thumbnails."""

from html import escape

from medml.report.names import truncate_name
from medml.report.palette import DARK_GRAY

CHARACTER_WIDTH = 6.6  # estimated, in pixels


def render_text(
    x: float, y: float, text: str, anchor: str = "middle", size: float = 12, *, is_vertical: bool = False, **style: str
) -> str:
    """Render `text` with its baseline at `y`. `style` has SVG attributes, with underscores for hyphens."""
    if not text:
        return ""
    transform = f"translate({x:.1f} {y:.1f})" + (" rotate(-90)" if is_vertical else "")
    attributes = {"transform": transform, "text_anchor": anchor, "font_size": size, "fill": DARK_GRAY} | style
    markup = " ".join(f'{name.replace("_", "-")}="{value}"' for name, value in attributes.items())
    return f"<text {markup}>{escape(truncate_name(text, 150))}</text>"


def render_rectangle(x: float, y: float, width: float, height: float, color: str) -> str:
    return f'<path d="M{x:.1f} {y:.1f}h{width:g}v{height:g}h{-width:g}z" fill="{color}"/>'

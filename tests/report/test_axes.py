import io

import pytest
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.font_manager import FontProperties

from medml.report import drawing


def render_plot(scale, limits):
    with drawing.apply_report_style():
        plot = drawing.Plot("Dose", "Response", "Title")
        plot.draw_points([1, 20, 300], [0.1, 0.5, 0.9])
        formatter = plot.axes.xaxis.get_major_formatter()
        plot.axes.set_xscale(scale)
        plot.axes.xaxis.set_major_formatter(formatter)
        plot.axes.set(xlim=limits, ylim=(0.1, 0.7))
        return plot.render_panel().svg


@pytest.mark.parametrize(("scale", "limits"), [("linear", (0, 300)), ("linear", (310, -7)), ("log", (1, 300))])
def test_svg_equals_that_of_matplotlib_axes(monkeypatch, scale, limits):
    svg = render_plot(scale, limits)
    monkeypatch.setattr(drawing, "PlotAxes", Axes)
    assert svg == render_plot(scale, limits)


@pytest.mark.parametrize("text", ["0.25", "Größe µm", "least squares"])
def test_text_extent_is_near_that_of_shaped_text(text):
    arguments = (text, FontProperties(size=11), False)
    extent, expected = (
        renderer(100, 100, io.StringIO()).get_text_width_height_descent(*arguments)
        for renderer in (drawing._Renderer, RendererSVG)
    )
    assert extent[0] == pytest.approx(expected[0], abs=2)
    assert extent[1:] == pytest.approx(expected[1:], abs=0.05)


def test_characters_that_the_font_lacks_are_drawn():
    with drawing.apply_report_style():
        assert "細胞 🧫" in drawing.Plot(title="細胞 🧫").render_panel().svg

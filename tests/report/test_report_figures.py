"""The positions of plot elements, the SVG export, and number formatting."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy

from medml.report.components import Figure, Matrix, MatrixCell, Panel, Tooltip
from medml.report.drawing import Plot, apply_report_style, set_log_x_scale
from medml.report.formatting import format_count, format_number, format_percent, join_names
from medml.report.palette import LegendEntry, make_class_entry
from medml.report.svg_export import render_svg_document
from medml.report.trees import compute_equal_angle_layout, draw_dendrogram


def export_svg(body):
    with apply_report_style():
        return ElementTree.fromstring(render_svg_document("", body))


def get_text_positions(body):
    """Return the x and y of each text in the SVG export of `body`, relative to its panel."""
    positions = {}
    for element in export_svg(body).findall(".//{*}text"):
        x, y = re.search(r"(\S+) (\S+)$", element.get("transform").partition(")")[0].partition("(")[2]).groups()
        positions[element.text] = (float(x), float(y))
    return positions


def test_ticks_and_hover_targets_align_with_points():
    with apply_report_style():
        plot = Plot("x", "y")
        plot.draw_points([0.01, 1, 100], [200, 400, 600])
        set_log_x_scale(plot, [0.01, 100])
        panel = plot.render_panel([(1, 400, Tooltip("middle"))])
    point = export_svg(Figure([panel])).findall(".//{*}g[@clip-path]/{*}use")[1]
    x, y = float(point.get("x")), float(point.get("y"))
    assert panel.hover_targets[0][:2] == pytest.approx((x, y), abs=0.1)
    assert get_text_positions(Figure([panel]))["1"][0] == pytest.approx(x, abs=0.1)
    assert get_text_positions(Figure([panel]))["400"][1] == pytest.approx(y + 4, abs=0.5)


def test_dendrogram_leaf_order_matches_scipy():
    merges = hierarchy.linkage(np.random.default_rng(0).normal(size=(15, 3)), "average")
    leaves = pd.DataFrame({"id": [f"s{index}" for index in range(15)], "label": "", "cluster": 1})
    with apply_report_style():
        positions = get_text_positions(Figure([draw_dendrogram(merges, leaves, {}, "", "")]))
    expected = list(leaves["id"][hierarchy.leaves_list(merges)])
    assert sorted(leaves["id"], key=lambda name: positions[name][1]) == expected


def test_equal_angle_layout_preserves_edge_lengths():
    edges = pd.DataFrame({"parent": [4, 4, 4, 5, 5], "child": [0, 1, 5, 2, 3], "length": [1, 2, 3, 4, 5.0]})
    positions = compute_equal_angle_layout(edges, 4)
    lengths = np.linalg.norm(positions[edges["parent"]] - positions[edges["child"]], axis=1)
    assert lengths == pytest.approx(edges["length"])


@given(st.text(min_size=1))
def test_svg_export_is_well_formed_for_any_name(name):
    matrix = Matrix(name, name, [LegendEntry(name)], [LegendEntry(name)], [[MatrixCell("7")]])
    assert "7" in get_text_positions(matrix)


@pytest.mark.filterwarnings("error")
def test_exported_legend_contains_every_name_within_bounds():
    names = ["_underscore", "$x^$", "<b>&", "中期", *(f"class {index}" for index in range(30))]
    figure = Figure([Panel("", 430, 100)], [make_class_entry(name, index) for index, name in enumerate(names)])
    positions = get_text_positions(figure)
    assert set(positions) == set(names)
    _, _, width, height = map(float, export_svg(figure).get("viewBox").split())
    assert all(0 < x < width and 0 < y < height - 128 for x, y in positions.values())


def test_formatting():
    percentages = [format_percent(fraction) for fraction in (0, 0.0001, 0.2, 0.9999, 1)]
    assert percentages == ["0%", "<0.1%", "20%", ">99.9%", "100%"]
    assert [format_number(value) for value in (1234.5, -0.012345, np.inf, np.nan)] == ["1,234", "−0.0123", "∞", "–"]
    assert format_count(1, "nucleus") == "1 nucleus"
    assert format_count(2000, "labelled nucleus") == "2,000 labelled nuclei"
    assert [join_names("a"), join_names("abc"), join_names("abcd", 2)] == ["a", "a, b and c", "a, b and 2 more"]

"""The gate language, automatic thresholds and the cell cycle."""

import numpy as np
import pandas as pd
import pytest

from medml.errors import MedmlError, MedmlWarning
from medml.gates import estimate_phase_boundaries, estimate_threshold, evaluate_gates, parse_gates

CELLS = pd.DataFrame(
    {
        "area": [1.0, 2, 3, 4, np.nan],
        "size (µm)": [4, 3, 2, 1, 0],
        "border": [True, False, False, False, False],
        "predicted": pd.Categorical(["a", "b c", "1", "a", "a"], ["a", "b c", "1", "rare"]),
    }
)
NEGATIVES = {
    "normal": lambda rng, count: rng.normal(100, 15, count),
    "around zero": lambda rng, count: rng.normal(0, 3, count),
    "lognormal": lambda rng, count: rng.lognormal(3, 0.5, count),
    "gamma": lambda rng, count: rng.gamma(2, 5, count),
    "lognormal with noise": lambda rng, count: rng.lognormal(1, 0.7, count) + rng.normal(0, 2, count),
    "counts": lambda rng, count: rng.poisson(0.5, count),
}


def flag_cells(expression, cells=CELLS, **options):
    return evaluate_gates(parse_gates({"gate": expression, "small": "area < 2.5"}), cells, **options)[0]["gate"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("area >= 2", [1, 2, 3]),
        ("not area >= 2", [0]),
        ("1 < area <= 3", [1, 2]),
        ("area != 2", [0, 2, 3]),
        ("area > 'size (µm)'", [2, 3]),
        ("(area + 2) / 'size (µm)' * 2 > -1 + 5", [2, 3]),
        ("small or area > 3 and border", [0, 1]),
        ("not (small or border)", [2, 3]),
        ("small or predicted == a", [0, 1, 3, 4]),
        ("predicted in ['b c', 1, rare]", [1, 2]),
        ("predicted not in [a]", [1, 2]),
        ("area in [1, 4]", [0, 3]),
    ],
)
def test_expression_selects_cells(expression, expected):
    assert np.flatnonzero(flag_cells(expression)).tolist() == expected


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("area >", "invalid syntax"),
        ("", "invalid syntax"),
        ("area = 3", "invalid syntax"),
        ("area ** 2 > 1", "is not a feature"),
        ("print(area) > 1", "is not a feature"),
        ("area.real > 1", "is not a feature"),
        ("area + 1", "not a condition"),
        ("area", "a column, not a gate"),
        ("small > 1", "not a number"),
        ("predicted > 1", "not a number"),
        ("area > 2 * auto", "stand alone"),
        ("area > percentile(101)", "0 to 100"),
        ("area > percentile(99)", "negative controls"),
        ("1 > 2", "without a feature"),
        ("predicted in [rar]", "Did you mean 'rare'"),
        ("gate or small", "cycle: gate -> gate"),
        ("not " * 600 + "small", "limit"),
        ("area" + "+1" * 900 + ">0", "nested"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_expression_raises(expression, message):
    with pytest.raises(MedmlError, match=f"gates.*{message}"):
        flag_cells(expression)


def test_percentile_is_that_of_each_plates_negative_controls():
    rng = np.random.default_rng(0)
    plates, is_negative = np.repeat(["a", "b", "c"], 200), np.tile([True, False], 300) & (np.arange(600) < 400)
    values = rng.normal(10, 1, 600) * np.where(plates == "b", 3, 1)
    with pytest.warns(MedmlWarning, match="whole study: c"):
        flags = flag_cells(
            "area > percentile(90)", pd.DataFrame({"area": values}), plates=plates, is_negative=is_negative
        )
    references = {"a": is_negative & (plates == "a"), "b": is_negative & (plates == "b"), "c": is_negative}
    for plate, is_reference in references.items():
        assert np.array_equal(flags[plates == plate], values[plates == plate] > np.percentile(values[is_reference], 90))


@pytest.mark.parametrize("fraction", [0, 0.05, 0.5, 0.85])
@pytest.mark.parametrize("name", NEGATIVES)
def test_auto_recovers_the_positive_fraction(name, fraction):
    rng, count = np.random.default_rng(1), 3000
    negatives = NEGATIVES[name](rng, round(count * (1 - fraction)))
    positives = 6 * np.quantile(negatives, 0.99) * rng.lognormal(0, 0.3, count - len(negatives))
    values = np.concatenate([negatives, positives.astype(negatives.dtype)])
    assert (values > estimate_threshold(values)).mean() == pytest.approx(fraction, abs=0.01)


@pytest.mark.parametrize(("count", "positive_count"), [(300, 2), (3000, 3), (100_000, 20), (3000, 0)])
@pytest.mark.parametrize("sign", [1, -1])
def test_auto_finds_a_few_cells_beyond_a_gap(count, positive_count, sign):
    rng = np.random.default_rng(0)
    values = sign * np.r_[rng.uniform(50, 150, count), rng.normal(200, 5, positive_count)]
    assert (sign * values > sign * estimate_threshold(values, sign > 0)).sum() == positive_count


def test_auto_takes_no_step_between_quantized_values_for_a_gap():
    rng = np.random.default_rng(0)
    maxima = 16 * rng.normal(100, 5, 5000).round() - rng.normal(20, 0.5, 5000)  # 12-bit values minus a background
    assert (maxima > estimate_threshold(maxima)).mean() < 0.001


@pytest.mark.parametrize("transform", [np.log1p, np.sqrt, lambda counts: counts / 3])
@pytest.mark.parametrize("mean", [0.3, 2.7, 6])
def test_auto_takes_no_level_of_a_transformed_count_for_a_population(transform, mean):
    rng = np.random.default_rng(0)
    negatives, positives = transform(rng.poisson(mean, 4500)), transform(rng.poisson(10 * mean + 25, 500))
    assert (negatives > estimate_threshold(negatives)).mean() < 0.005
    threshold = estimate_threshold(np.concatenate([negatives, positives]))
    assert (negatives > threshold).mean() < 0.005
    assert (positives > threshold).mean() > 0.95


def test_auto_finds_a_low_population_but_no_positives_above_debris():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame({"area": np.concatenate([rng.normal(400, 50, 2910), rng.normal(30, 5, 90)])})
    assert flag_cells("area < auto", cells).sum() == flag_cells("auto > area", cells).sum() == 90
    assert flag_cells("area > auto", cells).sum() <= 1
    assert not flag_cells("area > auto", pd.DataFrame({"area": np.zeros(9)})).any()


@pytest.mark.parametrize(
    "fractions", [(0.03, 0.55, 0.2, 0.2, 0.02), (0.05, 0.15, 0.05, 0.7, 0.05), (0, 1, 0, 0, 0), (0.3, 0.4, 0.1, 0.2, 0)]
)
def test_phases_match_a_simulated_population(fractions):
    rng = np.random.default_rng(0)
    phases = rng.choice(5, 4000, p=fractions)
    content = np.choose(phases, [rng.uniform(0.1, 0.65, 4000), 1, rng.uniform(1.2, 1.7, 4000), 1.95, 4])
    content *= 5e4 * rng.lognormal(0, 0.06, 4000)
    assert (np.searchsorted(estimate_phase_boundaries(content), content) == phases).mean() > 0.93


def test_negative_controls_anchor_the_phases_of_arrested_cells():
    rng = np.random.default_rng(0)
    content = np.repeat([1, 2, 2, 4], [200, 80, 3000, 1500]) * rng.lognormal(0, 0.04, 4780)
    gates = parse_gates({}, "dna")
    flags = evaluate_gates(gates, pd.DataFrame({"dna": content}), is_negative=np.arange(4780) < 280)[0]
    assert (flags.sum(axis=1) == 1).all()
    assert flags[["g1", "g2m", "polyploid"]].sum().tolist() == pytest.approx([200, 3080, 1500], rel=0.04)

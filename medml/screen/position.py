"""Detection and removal of row, column, edge and well effects. A line is one row or column of one baseline group."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from medml.design.wells import ROW_LETTERS
from medml.errors import MedmlError, warn
from medml.numerics.robust import MAD_TO_SD
from medml.screen.baseline import compute_group_medians, sum_by_group
from medml.screen.layout import MIN_LINE_TREATMENTS, PlateLayout

MIN_LINE_SHIFT = 2.75  # well SDs; a larger shift of a single line needs evidence of its cause
_SIGNIFICANCE = 0.005
_MIN_CONTRAST_Z = 4.0  # between the samples and the controls of a line


def fit_position_effects(
    residuals: np.ndarray,
    layout: PlateLayout,
    is_reference: np.ndarray,
    is_null: np.ndarray,
    min_std: float,
    readout: str,
) -> np.ndarray:
    """Return each well's position effect, estimated from the wells in `is_reference` that are also in `is_null`.

    The model is additive, like the B score's (Brideau et al. 2003), with terms for the whole study and for each plate.
    Only significant terms are fitted. Each is a random effect, predicted without the well's own replicates.
    """
    if is_reference.sum() < 8:
        return np.zeros(len(residuals))
    is_usable = [is_reference & (is_mixed | layout.is_negative) & has_samples for is_mixed, has_samples in layout.lines]
    ring, is_edge_usable = layout.edge_distances.clip(max=2), is_reference
    if layout.has_ordered_doses:  # Only low doses can show an edge effect, and the controls must confirm it.
        ring, is_edge_usable = ring.clip(max=1), is_reference & layout.is_low_dose
        is_edge_usable &= _is_edge_confirmed(residuals, layout)
    edge = _estimate_edge_effect(residuals, ring, is_edge_usable, layout)
    shifts, is_treatment_line = _resolve_shifted_lines(residuals - edge, layout, is_usable, min_std, readout)
    mask = is_reference & is_null & ~is_treatment_line
    terms = [(ring, mask & is_edge_usable)]
    terms += [(codes, mask & usable) for codes, usable in zip(layout.axes, is_usable, strict=True)]
    if layout.groups.max() > 0:
        terms += [(layout.groups * (codes.max() + 1) + codes, usable) for codes, usable in terms]
        terms.insert(3, (layout.positions, mask & layout.is_position_mixed))

    # Medians initialize the first term only, so a strong edge effect is not trimmed as outlying.
    effects = [edge, *(np.zeros(len(residuals)) for _ in terms[1:])]
    remainder = residuals - shifts - edge
    sampled = np.flatnonzero(mask)[:: mask.sum() // 5000 + 1]
    for step, (index, (codes, usable)) in enumerate([*enumerate(terms)] * 2):
        if step == len(terms) and not (edge.any() or any(effect.any() for effect in effects)):
            break
        deviations = np.abs(remainder[sampled])
        std = max(MAD_TO_SD * np.median(deviations), min_std) if len(deviations) else 0
        is_inlier = usable & (np.abs(remainder) < 3.5 * std)
        remainder = remainder + effects[index]
        effects[index] = _predict_random_effect(remainder, codes, is_inlier, layout.units)
        remainder = remainder - effects[index]
    return shifts + sum(effects)


def _is_edge_confirmed(residuals: np.ndarray, layout: PlateLayout) -> bool:
    """Return whether the controls at the edge are shifted at least half as far as the samples there."""
    is_edge = (layout.edge_distances == 0) & np.isfinite(residuals)
    controls, samples = residuals[is_edge & layout.is_negative], residuals[is_edge & layout.is_low_dose]
    return bool(
        len(controls) and len(samples) and 2 * np.median(controls) * np.median(samples) > np.median(samples) ** 2
    )


def _estimate_edge_effect(residuals: np.ndarray, ring: np.ndarray, mask: np.ndarray, layout: PlateLayout) -> np.ndarray:
    """Return each ring's median in the half of the plate where it is nearest to 0: an active row is no edge effect."""
    halves = [(2 * axis > axis.min() + axis.max()) == side for axis in layout.axes for side in (False, True)]
    effects = []
    for index in range(ring.max() + 1):
        samples = [residuals[mask & half & (ring == index)] for half in halves]
        effects.append(min((np.median(values) if len(values) else 0.0 for values in samples), key=abs))
    return np.array(effects)[ring]


def estimate_level_variance(values: np.ndarray, codes: np.ndarray, significance: float) -> tuple[float, float]:
    """Return the variances between and within the levels of `codes`; both are 0 unless the ANOVA is significant."""
    counts = np.bincount(codes)
    between_df, within_df = np.count_nonzero(counts) - 1, len(values) - np.count_nonzero(counts)
    if min(between_df, within_df) < 1:
        return 0.0, 0.0
    values = values - values.mean()
    between_ss = (np.bincount(codes, values) ** 2 / counts.clip(1)).sum()
    variance = (values @ values - between_ss) / within_df
    if not variance > 0 or special.fdtrc(between_df, within_df, between_ss / between_df / variance) > significance:
        return 0.0, 0.0
    return (between_ss - between_df * variance) / (len(values) - counts @ counts / len(values)), variance


def _predict_random_effect(values: np.ndarray, codes: np.ndarray, mask: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return each well's best linear unbiased predictor from other `units`, or 0 unless the ANOVA is significant."""
    effect_variance, variance = estimate_level_variance(values[mask], codes[mask], _SIGNIFICANCE)
    if not effect_variance:
        return np.zeros(len(codes))
    values, size = values[mask] - values[mask].mean(), codes.max() + 1
    counts, sums = np.bincount(codes[mask], minlength=size), np.bincount(codes[mask], values, size)
    # A level that is significant by itself is not shrunk toward the others.
    squares = (sums / counts.clip(1)) ** 2
    level_variance = np.where(squares * counts > 9 * variance, np.maximum(squares, effect_variance), effect_variance)
    pairs = np.unique(units * size + codes, return_inverse=True)[1]
    other_sums = sums[codes] - np.bincount(pairs[mask], values, pairs.max() + 1)[pairs]
    return other_sums / (counts[codes] - sum_by_group(mask, pairs) + variance / level_variance[codes])


def _resolve_shifted_lines(
    residuals: np.ndarray, layout: PlateLayout, is_usable: list[np.ndarray], min_std: float, readout: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return the shifts of outlying lines that are due to position, and the wells of those due to their treatments."""
    shifts, is_treatment_line = np.zeros(len(residuals)), np.zeros(len(residuals), bool)
    for axis, line, shift in _find_shifted_lines(residuals, layout, is_usable, min_std):
        if _is_position_effect(residuals / shift, layout, axis, line, readout):
            shifts[line] += shift
        else:
            is_treatment_line |= np.isin(layout.units, layout.units[line])
    for axis, line, shift in _find_lines_unlike_controls(residuals - shifts, layout, is_usable):
        if not (is_treatment_line[line].any() or _is_position_effect(residuals / shift, layout, axis, line, readout)):
            is_treatment_line |= np.isin(layout.units, layout.units[line])
    return shifts, is_treatment_line


def _find_lines_unlike_controls(
    residuals: np.ndarray, layout: PlateLayout, is_usable: list[np.ndarray]
) -> Iterator[tuple[int, np.ndarray, float]]:
    """Like `_find_shifted_lines`, over replicate plates, for a shift of any size that the controls do not share."""
    is_control = layout.is_negative & np.isfinite(residuals)
    for axis, (indices, usable) in enumerate(zip(layout.axes, is_usable, strict=True)):
        is_sample = usable & layout.is_sample & layout.is_position_fixed
        # The controls of a row lie in few columns, whose effects would pass for a difference from the samples.
        values = residuals - np.nan_to_num(compute_group_medians(residuals, layout.axes[1 - axis], is_sample))
        for index in np.intersect1d(indices[is_sample], indices[is_control]):
            line = indices == index
            samples, inside, outside = (
                values[mask] for mask in (is_sample & line, is_control & line, is_control & ~line)
            )
            if min(len(samples), len(outside)) < MIN_LINE_TREATMENTS or len(inside) < 2:
                continue
            shift, control_shift = np.median(samples), np.median(inside) - np.median(outside)
            std = np.sqrt(
                (samples.var() * len(samples) + inside.var() * len(inside)) / (len(samples) + len(inside) - 2)
            )
            error = std * np.sqrt(sum(1 / len(each) for each in (samples, inside, outside)))
            if abs(shift) > max(std, 2 * abs(control_shift)) and abs(shift - control_shift) > _MIN_CONTRAST_Z * error:
                yield axis, line, shift


def _find_shifted_lines(
    residuals: np.ndarray, layout: PlateLayout, is_usable: list[np.ndarray], min_std: float
) -> Iterator[tuple[int, np.ndarray, float]]:
    """Yield the axis, wells and median of each line whose samples are outliers among both wells and lines."""
    codes = [layout.groups * (indices.max() + 1) + indices for indices in layout.axes]
    masks = [usable & (layout.conditions > 0) for usable in is_usable]
    masks = [mask & (sum_by_group(mask, code) >= MIN_LINE_TREATMENTS) for mask, code in zip(masks, codes, strict=True)]
    if not (is_included := masks[0] | masks[1]).any():
        return
    medians = [np.nan_to_num(compute_group_medians(residuals, *pair)) for pair in zip(codes, masks, strict=True)]
    # The residuals of medians are too peaked for the MAD.
    std = max(np.quantile(np.abs(residuals - sum(medians))[is_included], 0.8) / special.ndtri(0.9), min_std)
    deviations = [
        np.abs(each[mask] - np.median(each[mask] if mask.any() else 0))
        for each, mask in zip(medians, masks, strict=True)
    ]
    pooled_deviation = np.median(np.concatenate(deviations))
    for axis, (code, mask, median) in enumerate(zip(codes, masks, medians, strict=True)):
        if std > 0 and mask.any():
            line_std = MAD_TO_SD * max(np.median(deviations[axis]), pooled_deviation)
            threshold = max(MIN_LINE_SHIFT * std, 5 * line_std)
            for value in np.unique(code[mask & (np.abs(median) > threshold)]):
                yield axis, (line := code == value), median[line][0]


def _is_position_effect(relative: np.ndarray, layout: PlateLayout, axis: int, line: np.ndarray, readout: str) -> bool:
    """Attribute the shift of `line` by the wells that share only its position or only its treatments.

    `relative` is each well's residual divided by the shift. Raises MedmlError if there are no such wells.
    """
    indices, is_sample, first = layout.axes[axis], layout.conditions > 0, line.argmax()
    is_aligned = indices == indices[first]
    is_replicate = np.isin(layout.conditions, layout.conditions[line & is_sample])
    is_control = layout.is_negative & np.isin(layout.groups, layout.groups[is_replicate])
    is_opposite = (indices == indices.min() + indices.max() - indices[first]) & is_sample & (layout.edge_distances == 0)

    def is_shifted(mask: np.ndarray, origin: float = 0) -> bool | None:
        values = relative[mask & np.isfinite(relative)]
        return bool(np.median(values) - origin > 0.5) if len(values) else None

    in_replicates, in_other_layouts = (
        is_shifted(is_replicate & ~line),
        is_shifted(is_aligned & is_sample & ~is_replicate),
    )
    other_controls = relative[is_control & ~is_aligned & np.isfinite(relative)]
    in_controls = is_shifted(is_control & is_aligned, np.median(other_controls) if len(other_controls) else 0)
    is_outermost = indices[first] in (indices.min(), indices.max())
    if in_replicates is False or in_other_layouts or in_controls or (is_outermost and is_shifted(is_opposite)):
        return True
    name = f"row {ROW_LETTERS[indices[first]]}" if axis == 0 else f"column {indices[first] + 1}"
    if in_controls is False or (in_replicates and in_other_layouts is False):
        warn(f"Most samples in {name} change {readout}, unlike other wells there, so this is scored as their effect.")
        return False
    raise MedmlError(
        f"Treatment and position cannot be separated: {readout} is shifted throughout {name} of plate "
        f"'{layout.plates[first]}', and no control or other layout shows why. If position is the cause, set "
        "screen.normalize: b_score, or list the wells in screen.exclude. If the treatments are, set screen.normalize: "
        "samples."
    )

"""The convex hull of the midpoints of the pixels' sides, as in scikit-image, and its convexity defects."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from medml.imaging.measure.compilation import kernel, vector_kernel
from medml.imaging.measure.objects import Columns, ObjectBatch

_EMPTY_ROW = -(1 << 40)


def measure_hull(objects: ObjectBatch) -> Columns:
    runs, edges = objects.runs, objects.edges
    # Pixel (y, x) of the box is at (2y + 1, 2x), so that the midpoints are integers and the area is exact.
    extents = np.empty((2, 2 * runs.height.max() + 1), np.int64)
    vertices = np.empty((2, 6 * len(runs.y)), np.int64)
    starts, area = np.zeros(objects.count + 1, np.int64), np.zeros(objects.count)
    _compute_hulls(runs.starts, runs.box_y, runs.box_x, runs.length, runs.height, extents, vertices, starts, area)
    vertex_counts = np.diff(starts)
    y = (vertices[0, : starts[-1]] - 1) / 2 - runs.mean_y.repeat(vertex_counts)
    x = vertices[1, : starts[-1]] / 2 - runs.mean_x.repeat(vertex_counts)
    depths = np.full(edges.starts[-1], np.inf)
    defects, ferets = np.zeros((objects.count, 3)), np.empty((2, objects.count))
    _measure_defects(starts, y, x, edges.starts, edges.dy, edges.dx, depths, defects, ferets)
    return {
        "area_convex": area,
        "solidity": objects.area / area,
        "concavity": np.sqrt(1 - objects.area / area),
        "caliper_min": ferets[0],
        "caliper_max": ferets[1],
        **{f"dent_{k + 1}": np.sqrt(defects[:, k] / objects.radius) for k in range(3)},
        "dent_mean": np.log(edges.average_values(depths)),
    }


@kernel
def _compute_hulls(
    run_starts: np.ndarray,
    run_y: np.ndarray,
    run_x: np.ndarray,
    length: np.ndarray,
    height: np.ndarray,
    extents: np.ndarray,
    vertices: np.ndarray,
    starts: np.ndarray,
    area: np.ndarray,
) -> None:
    """Run Andrew's monotone chain down the right side and up the left, and count the pixels between them."""
    end = 0
    for i in range(len(height)):
        last = 2 * height[i]
        for y in range(last + 1):
            extents[0, y] = extents[1, y] = _EMPTY_ROW
        # The left side is rotated by 180 degrees, so that one loop handles both.
        for run in range(run_starts[i], run_starts[i + 1]):
            middle, first = 2 * run_y[run] + 1, 2 * run_x[run]
            for y in range(middle - 1, middle + 2):
                extension = 1 if y == middle else 0
                extents[0, y] = max(extents[0, y], first + 2 * length[run] - 2 + extension)
                extents[1, last - y] = max(extents[1, last - y], extension - first)
        for side in range(2):
            begin = end
            for y in range(last + 1):
                x = extents[side, y]
                if x == _EMPTY_ROW:
                    continue
                while end - begin > 1:
                    y0, x0 = vertices[0, end - 2], vertices[1, end - 2]
                    if (vertices[1, end - 1] - x0) * (y - y0) > (x - x0) * (vertices[0, end - 1] - y0):
                        break
                    end -= 1
                vertices[0, end], vertices[1, end] = y, x
                end += 1
            for k in range(begin, end - 1):
                y0, x0 = vertices[0, k], vertices[1, k]
                dy, dx = vertices[0, k + 1] - y0, vertices[1, k + 1] - x0
                for y in range(y0 | 1, y0 + dy, 2):
                    area[i] += (x0 * dy + dx * (y - y0)) // (2 * dy) + side
        for k in range(begin, end):
            vertices[0, k], vertices[1, k] = last - vertices[0, k], -vertices[1, k]
        starts[i + 1] = end


@vector_kernel
def _measure_defects(
    starts: np.ndarray,
    y: np.ndarray,
    x: np.ndarray,
    edge_starts: np.ndarray,
    edge_y: np.ndarray,
    edge_x: np.ndarray,
    depths: np.ndarray,
    defects: np.ndarray,
    ferets: np.ndarray,
) -> None:
    """Find each hull's three deepest defects, at most one per side, and its minimum and maximum Feret diameter."""
    for i in range(len(starts) - 1):
        min_width, max_square = np.inf, 0.0
        edge = range(np.uint64(edge_starts[i]), np.uint64(edge_starts[i + 1]))  # unsigned indices need no wraparound
        for sweep in range(2):  # 0 finds each edge pixel's distance to the hull, 1 its nearest side
            for k in range(starts[i], starts[i + 1]):
                next_k = k + 1 if k + 1 < starts[i + 1] else starts[i]
                dy, dx = y[next_k] - y[k], x[next_k] - x[k]
                length = np.sqrt(dy * dy + dx * dx)
                if length == 0:  # the two chains may end in the same vertex
                    continue
                dy, dx = dy / length, dx / length
                offset = dy * x[k] - dx * y[k]
                if not sweep:
                    for p in edge:
                        depths[p] = -_get_maximum(-depths[p], dy * edge_x[p] - dx * edge_y[p] - offset)
                else:
                    max_depth = width = 0.0
                    for p in edge:
                        depth = offset - dy * edge_x[p] + dx * edge_y[p]
                        max_depth = _get_maximum(max_depth, depth if depth < depths[p] + 1e-9 else 0.0)
                    for rank in range(3):
                        if max_depth > defects[i, rank]:
                            defects[i, rank], max_depth = max_depth, defects[i, rank]
                    for j in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                        width = _get_maximum(width, offset - dy * x[j] + dx * y[j])
                        max_square = _get_maximum(
                            max_square, (y[j] - y[k]) * (y[j] - y[k]) + (x[j] - x[k]) * (x[j] - x[k])
                        )
                    if width < min_width:
                        min_width = width
        ferets[0, i], ferets[1, i] = min_width, np.sqrt(max_square)


def _define_maximum(typing_context: Any, first: Any, second: Any) -> Any:
    """Define the larger of two floats of one type. LLVM vectorizes a reduction with this, but not one with `max`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = ("nnan", "nsz")  # numba does not apply fastmath to `select`
        return builder.select(builder.fcmp_ordered(">", *arguments, flags=flags), *arguments, flags=flags)

    return first(first, first), generate_code


_get_maximum: Any = intrinsic(_define_maximum)

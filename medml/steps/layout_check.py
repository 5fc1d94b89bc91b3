"""The design stage's check of an inferred layout against a few files: two fields do not show the same nuclei."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from itertools import pairwise, product
from operator import ne
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from medml.config.images import Images
from medml.errors import MedmlError
from medml.imaging.similarity import compare_signatures, compute_signature
from medml.io.images.pixels import open_scenes
from medml.io.images.stack import InputUnavailableError, Stack, translate_read_errors
from medml.io.layouts import get_image_root
from medml.io.layouts.parts import PartKind, count_combinations, split_paths
from medml.io.layouts.pattern_inference import AmbiguousLayoutError, interpret_paths, propose_patterns
from medml.io.layouts.roles import AXES, IGNORE, MAX_CHANNEL_COUNT, may_be_well
from medml.schema.fields import Source

_PAIR_COUNT = 6  # compared per part of the paths
_MIN_SIMILARITY = 0.2  # of two images of the same nuclei
_MIN_CONTRAST = 2  # the ratio of their similarity to that of unrelated images, which crops and regular grids raise
_NOISE = 0.1  # the similarity that unrelated images reach by chance
_MIN_COPY_SIMILARITY = 0.9999  # copies are no channels; `profiles` and `cv` detect them
_MIN_Z_SCORE = 4  # of the similarity of two channels, against that of the same images shifted at random
# Each captures what the channels of a field may share: a file name but its last word, its first word, or all but that.
_SHARED_WORDS = [
    re.compile(rf"(.*/)?{name}\.[^/.]+")
    for name in ("([^/]+)[_ .-][^/]+", "([^/]+?)[_ .-][^/]+", "[^/]+?[_ .-]([^/]+)")
]
_DIGITS = re.compile(r"\d+")

type _Group = tuple[Hashable, ...]


class _Pair(NamedTuple):
    first: str
    second: str
    group: _Group  # what its paths have in common


class _Sample(NamedTuple):
    signature: np.ndarray
    stack: Stack  # its file is closed


def validate_layout(settings: Images, sources: list[Source]) -> None:
    """Raise AmbiguousLayoutError if the pixels or metadata contradict what `pattern: auto` made of the paths."""
    sources = [source for source in sources if not source.missing]
    if settings.pattern != "auto" or not sources:
        return
    paths = [path for source in sources for planes in source.files.values() for path in planes]
    read_pairs = partial(_read_pairs, cache(partial(_read_sample, settings)))
    neighbors = [
        _Pair(a.image, b.image, ()) for a, b in pairwise(sources) if ".ome." in a.image.lower() and a.time == b.time
    ]
    matches = [_find_split_image(*read_pairs(neighbors))]
    for pairs, samples in map(read_pairs, _list_candidates(sources)):
        matches.append(_find_split_image(pairs, samples) or _find_same_nuclei(pairs, samples))
    roles: dict[tuple[str, str], list[str]] = {}
    for pair, possible_roles in filter(None, matches):
        roles.setdefault(pair[:2], possible_roles)
    channels = _find_unrelated_channels(*read_pairs(_list_uncertain_channels(sources, paths)))
    if roles:
        problem = "{} and {} show the same nuclei, but their names make them two fields.".format(*next(iter(roles)))
        roles |= {channels[:2]: ["well", "channel"]} if channels else {}
        raise AmbiguousLayoutError(problem, propose_patterns(paths, roles))
    if channels:
        first, second, _ = channels
        problem = f"{first} and {second} show different objects, but their names make them channels of one field."
        patterns = propose_patterns(paths, {(first, second): ["channel", "well"]})
        raise AmbiguousLayoutError(problem, dict(reversed(patterns.items())))


def _list_candidates(sources: list[Source]) -> Iterator[list[_Pair]]:
    """Yield the pairs of fields that differ in one part of their plate's name, or without wells of their path."""
    has_wells = any(source.well for source in sources)
    # The frames of a movie do show the same nuclei, so its first stands for it.
    sources = list({source.movie or source.image: source for source in reversed(sources)}.values())[::-1]
    images = [source.image for source in sources]
    parts = split_paths([f"{source.plate}.tif" for source in sources] if has_wells else images)
    parts = [part for part in parts if part.varies and part.kind != PartKind.GUID]
    positions = [[source.well for source in sources], [source.site for source in sources]] if has_wells else []
    for part in parts:
        if part.tag_role not in ("plate", "site") and part.tag_name.lower() != "p":
            others = [other.values for other in parts if count_combinations([part, other]) > len(part.distinct)]
            pairs = _pair_within_groups(zip(zip(*positions, *others, strict=True), images, strict=False))
            if 4 * len(pairs) >= len(images):
                yield pairs
    if has_wells:
        return
    if len(images) > 2 * MAX_CHANNEL_COUNT:  # a running number may count channels, z planes or frames
        yield [_Pair(*pair, (index // MAX_CHANNEL_COUNT,)) for index, pair in enumerate(pairwise(images))]
    # Whatever the other names are, x_lamin.tif and x_ki67.tif may be the channels of one field.
    for pattern in _SHARED_WORDS:
        matches = (match for image in images if (match := pattern.fullmatch(image)))
        pairs = _pair_within_groups((match.groups(), match.string) for match in matches)
        yield [pair for pair in pairs if _DIGITS.sub("", pair.first) != _DIGITS.sub("", pair.second)]


def _pair_within_groups(items: Iterable[tuple[_Group, str]]) -> list[_Pair]:
    groups = defaultdict(list)
    for group, path in items:
        groups[group].append(path)
    return [_Pair(*pair, group) for group, paths in groups.items() for pair in pairwise(paths)]


def _list_uncertain_channels(sources: list[Source], paths: list[str]) -> list[_Pair]:
    """Pair the channels whose names may be classes or wells instead, as in dna/1.png and er/1.png, or C01 and C02."""
    if len(sources[0].files) < 2 or sources[0].well or sources[0].site:
        return []
    interpretation = interpret_paths(paths)[1]
    if not (channel := interpretation.find_part("channel")):
        return []
    later_parts = [part for part in interpretation.parts[interpretation.parts.index(channel) :] if part.varies]
    if all(interpretation.roles.get(part) in (*AXES, IGNORE) for part in later_parts) and not may_be_well(channel):
        return []
    others = [(source, planes[0]) for source in sources for planes in source.files.values()]
    return [
        _Pair(source.image, path, (source.movie or source.image,)) for source, path in others if path != source.image
    ]


def _read_pairs(
    read_sample: Callable[[str], _Sample | None], pairs: list[_Pair]
) -> tuple[list[_Pair], dict[str, _Sample]]:
    """Read a few pairs, chosen at random, since a fixed stride could always hit the same two channels."""
    pairs = [pairs[index] for index in sorted(np.random.default_rng(0).permutation(len(pairs))[:_PAIR_COUNT])]
    samples = {path: sample for pair in pairs for path in pair[:2] if (sample := read_sample(path))}
    return [pair for pair in pairs if pair.first in samples and pair.second in samples], samples


def _compare_pairs(pairs: list[_Pair], samples: dict[str, _Sample]) -> tuple[list[float], list[float]]:
    """Return the similarity within each pair, and between the images that have least in common."""
    signatures = {path: sample.signature for path, sample in samples.items()}
    by_distance = defaultdict(list)
    for one, other in product(pairs, repeat=2):
        distance = sum(map(ne, one.group, other.group, strict=True))
        second = signatures[other.second] if distance else signatures[other.second][::-1, ::-1]
        by_distance[distance].append(compare_signatures(signatures[one.first], second))
    similarities = [compare_signatures(signatures[pair.first], signatures[pair.second]) for pair in pairs]
    return similarities, by_distance[max(by_distance, default=0)]


def _find_split_image(pairs: list[_Pair], samples: dict[str, _Sample]) -> tuple[_Pair, list[str]] | None:
    """Return a pair whose OME metadata make them channels or z planes of one image, and that role."""
    for pair in pairs:
        first, second = samples[pair.first].stack, samples[pair.second].stack
        roles = [axis for axis in first.split_axes if axis != "time"]
        is_same_image = first.first_file == second.first_file and first.frames == second.frames
        if roles and is_same_image and PurePosixPath(pair.first).parent == PurePosixPath(pair.second).parent:
            return pair, roles
    return None


def _find_same_nuclei(pairs: list[_Pair], samples: dict[str, _Sample]) -> tuple[_Pair, list[str]] | None:
    """Return a pair, and its possible roles, if half of `pairs` are far more alike than unrelated images are."""
    similarities, unrelated = _compare_pairs(pairs, samples)
    threshold = max(_MIN_SIMILARITY, _MIN_CONTRAST * float(np.quantile(unrelated or [1], 0.75)))
    matches = [
        pair
        for pair, similarity in zip(pairs, similarities, strict=True)
        if threshold < similarity < _MIN_COPY_SIMILARITY and not samples[pair.first].stack.frames
    ]
    return (matches[0], list(AXES)) if matches and 2 * len(matches) >= len(pairs) else None


def _find_unrelated_channels(pairs: list[_Pair], samples: dict[str, _Sample]) -> _Pair | None:
    """Return the first of `pairs` if their median similarity is within that of unrelated images or of chance."""
    if not pairs:
        return None
    similarities, unrelated = _compare_pairs(pairs, samples)
    chance_std = np.median([_estimate_chance_std(*(samples[path].signature for path in pair[:2])) for pair in pairs])
    threshold = max(
        min(_MIN_SIMILARITY, _MIN_CONTRAST * float(np.median(unrelated)) + _NOISE),
        _MIN_Z_SCORE * chance_std / np.sqrt(len({pair.group for pair in pairs})),
    )
    return pairs[0] if np.median(similarities) < threshold else None


def _estimate_chance_std(first: np.ndarray, second: np.ndarray) -> float:
    """Return the standard deviation of two signatures' correlation over all cyclic shifts. Few nuclei make it large."""
    if first.shape != second.shape:
        return 0.0
    return float(np.linalg.norm(np.fft.fft2(first) * np.fft.fft2(second))) / first.size


def _read_sample(settings: Images, name: str) -> _Sample | None:
    """Describe the first plane of a file; None if it is unreadable, which the step `segment` reports."""
    try:
        with ExitStack() as exit_stack, translate_read_errors(get_image_root(settings.path) / name, name):
            stack = open_scenes(settings, name, exit_stack)[0]
            plane = np.nan_to_num(stack.read_plane({"z": stack.sizes.get("z", 1) // 2}), posinf=0, neginf=0)
            return _Sample(compute_signature(plane if plane.ndim == 2 else plane[..., :3].mean(axis=2)), stack)
    except InputUnavailableError:
        raise
    except MedmlError:
        return None

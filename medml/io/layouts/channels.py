"""Resolution of `images.channels` against the channel values in file names or file metadata."""

import json
import re
from collections.abc import Mapping, Sequence

from medml.errors import MedmlError, format_truncated_list

_NUCLEAR_STAINS = r"dapi|hoe?chst|h33342|h33258|dna|h2b|draq5|nuclei|nucleus|nuclear"
STAINS = (
    rf"{_NUCLEAR_STAINS}|e?gfp|[ycr]fp|fitc|tritc|cy[357]|mcherry|dsred|texas[ _]?red|tx ?red|alexa ?\d{{3}}"
    r"|phalloidin|actin|tubulin|brightfield"
)
_COLORS = "red|green|blue|cyan|yellow|magenta|far ?red"
_CONTRASTS = "bf|bright[ _]?field|dic|phase(?:[ _]?contrast)?|trans|tl"
_WAVELENGTHS = "(?:350|365|385|395|405|445|470|475|488|514|532|546|555|561|568|594|633|635|637|638|640|647)(?: ?nm)?"
_CHANNEL_NAME = re.compile(rf"(?i)(?:{STAINS})\d*|{_COLORS}|{_CONTRASTS}|{_WAVELENGTHS}")
_NUCLEAR = re.compile(rf"(?:^|[\W\d_]|(?<=_)m)(?i:{_NUCLEAR_STAINS})(?![a-z])")
_PREFIX = re.compile(r"^(?:(?i:channel|ch|[cwdo])?0*(?=\d+$)|[xm](?=[A-Z]))")  # of w1, C05 and mDAPI


class UnnamedChannelsError(MedmlError):
    """The nuclear channel cannot be identified. `values` are the valid values of `images.channels`."""

    def __init__(self, source: str, values: Sequence[str]) -> None:
        pairs = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in assign_channel_names(values)]
        super().__init__(
            f"{source} has {len(values)} channels ({format_truncated_list(values, 8)}), and their names do not "
            f"identify the nuclear stain. List them in images.channels, nuclear first, such as {{{', '.join(pairs)}}}. "
            "`medml init` proposes an order from the pixels."
        )
        self.values = list(values)


class ChannelNotFoundError(MedmlError):
    """A value of `images.channels` matches no channel, or several."""


def is_nuclear(value: str) -> bool:
    return _NUCLEAR.search(value) is not None


def is_channel_name(value: str) -> bool:
    """Return whether `value` is a common stain, color, contrast method or excitation wavelength."""
    return _CHANNEL_NAME.fullmatch(value) is not None


def choose_channels(config: Mapping[str, str], values: Sequence[str], source: str, allow_index: bool) -> dict[str, int]:
    """Map each channel name, nuclear first, to its index in `values`. `config` is `images.channels`."""
    if config:
        indices = {name: _find_channel(name, query, values, source, allow_index) for name, query in config.items()}
        if len(set(indices.values())) < len(indices):
            available = format_truncated_list(values, 8)
            raise MedmlError(f"images.channels names one channel of {source} twice. It has {available}.")
        return indices
    nuclear = [index for index, value in enumerate(values) if len(values) == 1 or is_nuclear(value)]
    if len(nuclear) != 1:
        raise UnnamedChannelsError(source, values)
    return {name: values.index(value) for name, value in assign_channel_names(values, nuclear[0])}


def assign_channel_names(values: Sequence[str], nuclear_index: int = 0) -> list[tuple[str, str]]:
    """Return default (name, value) pairs: dna first, then names derived from the other values."""
    channels = {"dna": values[nuclear_index]}
    for value in (*values[:nuclear_index], *values[nuclear_index + 1 :]):
        name = "_".join(_tokenize_value(value))
        name = name if name[:1].isalpha() else f"ch{name}"
        while name in channels:
            name += "_"
        channels[name] = value
    return list(channels.items())


def _find_channel(name: str, query: str, values: Sequence[str], source: str, allow_index: bool) -> int:
    if allow_index and query in map(str, range(1, len(values) + 1)):
        return int(query) - 1
    tokens = _tokenize_value(query)
    matches = (
        [index for index, value in enumerate(values) if value == query]
        or [index for index, value in enumerate(values) if _tokenize_value(value) == tokens]
        or [index for index, value in enumerate(values) if tokens and set(tokens) <= set(_tokenize_value(value))]
    )
    if len(matches) != 1:
        raise ChannelNotFoundError(
            f"images.channels.{name} is '{query}', which fits {'several' if matches else 'none'} of the channels of "
            f"{source}: {format_truncated_list(values, 8)}."
        )
    return matches[0]


def _tokenize_value(value: str) -> list[str]:
    return [_PREFIX.sub("", token).casefold() for token in re.findall(r"[^\W_]+", value)]

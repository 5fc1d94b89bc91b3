"""Preprocessing, segmentation and measurement."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field

from medml.config.base import Section, UniqueList
from medml.config.gates import VALID_NAMES

Family = Literal["shape", "zernike", "intensity", "texture", "granularity", "radial", "ring", "context"]


class Preprocess(Section):
    illumination: bool = Field(
        True, description="Images: divide by a flat field per plate and channel, where the fields allow an estimate."
    )
    background: bool = Field(True, description="Images: subtract the local background before measuring.")
    projection: Literal["max", "mean"] = Field("max", description="Images: the projection of z planes.")
    log: Literal["none", "log", "log2", "log10", "log1p", "log2p1"] = Field(
        "none", description="Tables: a logarithm of the numeric features. `log1p` is ln(1 + x), `log2p1` log2(1 + x)."
    )


def _expand_spot_shorthand(value: Any) -> Any:
    if isinstance(value, dict) and "channel" not in value:
        raise ValueError("needs a channel, as in `{channel: h2ax, within: nucleus}`")
    return {"channel": value} if isinstance(value, str) else value


class Spots(Section):
    channel: UniqueList[str] = Field(min_length=1, description="The channel, or several in which a spot is bright.")
    within: Literal["nucleus", "cytoplasm", "cell", "field"] = Field("nucleus", description="Where spots are sought.")
    size: float | None = Field(None, ge=1, le=100, description="A spot's width at half its height, in pixels.")
    threshold: float | None = Field(None, gt=0, description="The minimum contrast, in camera counts.")
    sensitivity: float = Field(1, gt=0, description="Divides the threshold: 2 accepts spots of half the contrast.")


class Segment(Section):
    diameter: Literal["auto", "per_image"] | Annotated[float, Field(ge=3, le=2000)] = Field(
        "auto",
        description="Typical nucleus diameter: `auto` (one estimate per plate), `per_image`, or a number of pixels.",
    )
    cells: UniqueList[str] = Field([], description="The channel, or channels, in which whole cells are segmented.")
    spots: Annotated[dict[str, Annotated[Spots, BeforeValidator(_expand_spot_shorthand)]], VALID_NAMES] = Field(
        {},
        description="Your name for each kind of spot, and its `channel` and `within` (`nucleus`, `cytoplasm`, `cell` "
        "or `field`). `size`, `sensitivity` and `threshold` are optional: see [Spots](reference/cells.md#spots).",
    )
    export_masks: bool = Field(False, description="Write a label TIFF per field to `masks/`, and to `cell_masks/`.")


class Features(Section):
    families: UniqueList[Family] = Field(list(get_args(Family)), description="The families of features to measure.")

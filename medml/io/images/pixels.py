"""The pixels of one field: z projection, color conversion and channel selection."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from medml.config.images import Images
from medml.errors import warn
from medml.io.images.axes import identify_axes
from medml.io.images.formats.dispatch import open_stacks
from medml.io.images.stack import Stack, UnreadableImageError, translate_read_errors
from medml.io.layouts import IN_FILE, get_image_root
from medml.io.layouts.channels import ChannelNotFoundError, UnnamedChannelsError, choose_channels

_COLORS = ("red", "green", "blue", "alpha")
_SAMPLE_SIZE = 250_000  # pixels from which the covariance of the colors is estimated


def open_scenes(settings: Images, name: str, exit_stack: ExitStack) -> list[Stack]:
    stacks = open_stacks(get_image_root(settings.path) / name, name, exit_stack)
    return [identify_axes(stack, settings, name) for stack in stacks]


@dataclass
class StackView:
    """One site and time point of a file, or of one file per z plane. `stack` belongs to `names[0]`."""

    settings: Images
    names: list[str]
    scene: int
    stack: Stack
    site: int
    time: int
    projection: str

    def project_planes(self, channel: int = 0) -> np.ndarray:
        planes = self._read_planes(channel)
        result, plane_count = next(planes), 1
        for plane in planes:
            if plane.shape != result.shape:
                raise UnreadableImageError(f"the z planes of {self.names[0]} differ in size")
            result = np.fmax(result, plane) if self.projection == "max" else np.add(result, plane, dtype=np.float64)
            plane_count += 1
        return result if self.projection == "max" or plane_count == 1 else (result / plane_count).astype(np.float32)

    def read_grayscale(self, channel: int = 0) -> np.ndarray:
        image = self.project_planes(channel)
        grayscale = image if image.ndim == 2 else _convert_to_grayscale(image, self.stack.is_lossy)
        if grayscale is None:
            raise UnreadableImageError(f"{self.names[0]} should show one stain, but its colours show several")
        return grayscale

    def select_channels(self, names: Sequence[str], channel_count: int) -> dict[str, int]:
        """Resolve `images.channels` against the file's channel `names`, or its channel numbers if those are invalid."""
        values = [name or str(number) for number, name in enumerate(names, 1)]
        if not len(values) == len(set(values)) == channel_count:
            values = [str(index + 1) for index in range(channel_count)]
        try:
            return choose_channels(self.settings.channels, values, self.names[0], allow_index=True)
        except ChannelNotFoundError as error:  # other files may have the channel
            raise UnreadableImageError(str(error).removesuffix(".")) from None

    def _read_planes(self, channel: int) -> Iterator[np.ndarray]:
        first = self.names[0]
        for name in self.names:
            with ExitStack() as exit_stack, translate_read_errors(get_image_root(self.settings.path) / name, name):
                stack = self.stack if name == first else open_scenes(self.settings, name, exit_stack)[self.scene]
                if stack.sizes != self.stack.sizes:
                    message = f"{name} and {first} are z planes of one field, but differ in their axes"
                    raise UnreadableImageError(message)
                for z in range(stack.sizes.get("z", 1)):
                    yield stack.read_plane({"site": self.site, "time": self.time, "channel": channel, "z": z})


def read_channels(views: dict[str, StackView]) -> dict[str, np.ndarray]:
    """Return the 2D image of each channel. `views` has the keys of `Source.files`."""
    channels: dict[str, np.ndarray] = {}
    for name, view in views.items():
        if name != IN_FILE and "channel" in view.stack.sizes:
            raise UnreadableImageError(f"{view.names[0]} holds several channels, but its name says that it is one")
        channels |= _read_all_channels(view) if name == IN_FILE else {name: view.read_grayscale()}
    file_name = next(iter(views.values())).names[0]
    if len({image.shape for image in channels.values()}) > 1:
        raise UnreadableImageError(f"the channels of {file_name} differ in size")
    return {name: _sanitize_pixels(image, file_name) for name, image in channels.items()}


def _read_all_channels(view: StackView) -> dict[str, np.ndarray]:
    if channel_count := view.stack.sizes.get("channel"):
        indices = view.select_channels(view.stack.channel_names, channel_count)
        return {name: view.read_grayscale(index) for name, index in indices.items()}
    image = view.project_planes()
    if image.ndim == 2:
        return dict.fromkeys(view.select_channels(view.stack.channel_names, 1), image)
    if view.settings.channels:
        colors = _COLORS[: image.shape[2]]
        return {name: image[..., index] for name, index in view.select_channels(colors, len(colors)).items()}
    if (grayscale := _convert_to_grayscale(image, view.stack.is_lossy)) is None:
        raise UnnamedChannelsError(view.names[0], [_COLORS[index] for index in range(3) if np.ptp(image[..., index])])
    return {"dna": grayscale}


def _convert_to_grayscale(image: np.ndarray, is_lossy: bool) -> np.ndarray | None:
    """Return the color with the highest variance if the others are linear in it, as in a tinted image; else None."""
    pixels = image.reshape(-1, image.shape[-1])[:, :3]
    covariance = np.cov(pixels[:: len(pixels) // _SAMPLE_SIZE + 1].T.astype(np.float64))
    dominant = int(np.argmax(covariance.diagonal()))
    variance = covariance[dominant, dominant]
    residual_variance = covariance.diagonal() - covariance[dominant] ** 2 / (variance or 1)
    absolute, relative = (2.0, 0.12) if is_lossy else (0.6, 1e-5)  # RMS tolerance: counts, and fraction of the SD
    tolerance = (absolute if image.dtype.kind in "iu" else 0) + relative * np.sqrt(variance)
    return image[..., dominant] if residual_variance.max() <= tolerance**2 else None


def _sanitize_pixels(image: np.ndarray, name: str) -> np.ndarray:
    """Return finite values in a writable, C-contiguous array of native byte order, as compiled kernels require."""
    if image.dtype.kind not in "biuf":
        raise UnreadableImageError(f"{name} has pixels of type {image.dtype}, not intensities")
    dtype = {"bool": np.uint8, "float16": np.float32}.get(image.dtype.name, image.dtype.newbyteorder("="))
    image = np.require(image, dtype, ["C", "W"])
    if image.dtype.kind == "f" and not (is_finite := np.isfinite(image)).all():
        if not is_finite.any():
            raise UnreadableImageError(f"{name} holds no finite pixel")
        warn("Some images have pixels that are not finite numbers. They were set to their image's median.")
        image = np.where(is_finite, image, np.median(image[is_finite]))
    return image

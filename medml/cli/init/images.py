"""A config for a directory of images."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd

from medml.cli.formatting import describe_layout, select_evenly
from medml.cli.init.draft import ConfigDraft, find_tables
from medml.cli.init.platemap import add_platemap
from medml.config.images import Images
from medml.errors import MedmlError
from medml.imaging.nuclear_channel import find_nuclear_channel
from medml.io.images import Field, UnreadableImageError, read_fields
from medml.io.images.axes import UnidentifiedAxisError
from medml.io.labels.read import read_labels
from medml.io.layouts import Inventory, get_image_root, scan_images
from medml.io.layouts.channels import UnnamedChannelsError, assign_channel_names
from medml.io.layouts.detection import choose_layout
from medml.io.layouts.listing import list_images
from medml.io.layouts.pattern_inference import AmbiguousLayoutError
from medml.steps.label_matching import find_labeled_fields
from medml.steps.layout_check import validate_layout
from medml.steps.segment import create_record

_SAMPLE_FIELD_COUNT = 8  # whose pixels are read
_MASK_DIRECTORY = re.compile(r"(?i)(\w+_)?(masks?|labels|truth)")


def add_images(draft: ConfigDraft, path: Path) -> None:
    directory, masks = _find_image_directory(path, draft.directory)
    are_among_images = masks is not None and masks.is_relative_to(directory)
    images = Images.model_validate({"path": directory, "masks": masks if are_among_images else None})
    paths = list_images(directory, list(images.mask_directories.values()))[0]
    if paths and draft.directory.is_relative_to(directory):
        raise MedmlError(
            f"config.yaml and the results would lie among the images of {directory}, and medml never writes to its "
            "inputs. Run `medml init` from another directory, with the path to this one."
        )
    images, inventory, channel_names, ambiguity = _infer_layout(draft, images, paths)

    draft.add_section("images")
    draft.add_key("images.path", directory, describe_layout(inventory))
    add_inferred_key = draft.suggest_key if ambiguity else draft.add_key
    if images.pattern != "auto":
        add_inferred_key("images.pattern", images.pattern, f"proposed from names like {inventory.sources[0].image}")
    if images.channels:
        add_inferred_key(
            "images.channels", images.channels, "the first is nuclear, judging by the pixels: please check"
        )
    elif len(channel_names) > 1:
        draft.lines.append(f"  # The channels are known by name: {', '.join(channel_names)}.")
    if draft.question:
        draft.suggest_key("images.axes", ["z"], "what a file's pages are: z, time, channel or site")
    draft.question = ambiguity or draft.question
    if masks:
        add = draft.add_key if are_among_images else draft.suggest_key
        add("images.masks", masks, "objects from these label images, instead of medml's segmentation")
    search_directories = [path, get_image_root(directory), directory.parent, draft.directory]
    _add_labels(draft, search_directories, inventory, directory)
    wells = pd.DataFrame(dict.fromkeys((s.plate, s.well) for s in inventory.sources).keys(), columns=["plate", "well"])
    if (wells["well"] != "").any():
        add_platemap(draft, search_directories, wells)
    draft.suggest_key("segment", {"diameter": 25}, "a nucleus's width in pixels, if the outlines look wrong")


def _find_image_directory(path: Path, config_directory: Path) -> tuple[Path, Path | None]:
    """Return the image directory, as `path` may be a whole study's, and any mask directory in or beside it."""
    top_names = {name.partition("/")[0] if "/" in name else "" for name in list_images(path, [])[0]}
    masks = sorted(top for top in top_names if _MASK_DIRECTORY.fullmatch(top)) if len(top_names) > 1 else []
    others = top_names - set(masks)
    if (
        len(others) == 1
        and (masks or path == config_directory or others <= {"images", "plates"})
        and path.suffix != ".zarr"
    ):
        return path / others.pop(), path / masks[0] if masks else None
    beside = path.parent / "masks"
    return path, path / masks[0] if masks else beside if beside.is_dir() and beside != path else None


def _infer_layout(draft: ConfigDraft, images: Images, paths: list[str]) -> tuple[Images, Inventory, list[str], str]:
    """Like `_infer_channels`, with a pattern too. If the layout is ambiguous, take the likeliest and say why."""
    try:
        pattern = choose_layout("auto", paths, get_image_root(images.path)).inferred_pattern or "auto"
        inferred, inventory, channel_names = _infer_channels(draft, images)
        validate_layout(inferred, inventory.sources)
    except AmbiguousLayoutError as error:
        try:
            return *_infer_channels(draft, images.model_copy(update={"pattern": error.pattern})), str(error)
        except MedmlError:
            raise error from None
    return inferred.model_copy(update={"pattern": pattern}), inventory, channel_names, ""


def _infer_channels(draft: ConfigDraft, images: Images) -> tuple[Images, Inventory, list[str]]:
    """Return the settings, with channels if the files do not identify the nuclear one; the inventory; the channels."""
    try:
        inventory = scan_images(images)
        fields = list(_sample_fields(draft, images, inventory))
        return images, inventory, list(fields[0].channels) if fields else []
    except UnnamedChannelsError as unnamed:
        values = unnamed.values
    images = images.model_copy(update={"channels": dict(assign_channel_names(values))})
    inventory = scan_images(images)
    fields = list(_sample_fields(draft, images, inventory))
    nuclear = find_nuclear_channel(list(field.channels.values()) for field in fields) if fields else 0
    channels = dict(assign_channel_names(values, nuclear))
    return images.model_copy(update={"channels": channels}), inventory, list(channels)


def _sample_fields(draft: ConfigDraft, images: Images, inventory: Inventory) -> Iterator[Field]:
    errors = []
    sources = select_evenly(
        [source for source in inventory.sources if not source.missing] or inventory.sources, _SAMPLE_FIELD_COUNT
    )
    for source in sources:
        try:
            yield next(read_fields(images, source))
        except UnidentifiedAxisError as error:
            draft.question = str(error)
        except UnreadableImageError as error:
            errors.append(error)
    if len(errors) == len(sources):
        raise MedmlError(f"None of the {len(sources)} fields that were tried could be read: {errors[0]}.")


def _add_labels(draft: ConfigDraft, directories: list[Path], inventory: Inventory, image_path: Path) -> None:
    """A label file is used if it is the only one whose rows name these images."""
    fields = [create_record(source, source, 0) for source in inventory.sources if source.image]
    candidates, matching = find_tables(directories, "label|annotation"), []
    for file in candidates:
        with suppress(MedmlError):
            labels = read_labels(file)
            if find_labeled_fields(labels[["image"]], fields, get_image_root(image_path))[0]:
                matching.append((file, labels["label"]))
    if len(matching) == 1:
        file, classes = matching[0]
        draft.add_key("images.labels", file, f"{len(classes):,} labels in {classes.nunique()} classes")
    else:
        reason = "one of several here" if matching else "not used: needs the columns image and label, for these images"
        comment = (
            reason if candidates else "image, x, y, label: trains a classifier (results/label.html makes this file)"
        )
        draft.suggest_key("images.labels", candidates[0] if candidates else "labels.csv", comment)

"""Readers for the pixels of fields and for label images."""

lazy from medml.io.images.fields import Field, read_fields
lazy from medml.io.images.masks import get_mask_name, read_mask, write_mask
lazy from medml.io.images.stack import InputUnavailableError, UnreadableImageError

__all__ = [
    "Field", "InputUnavailableError", "UnreadableImageError", "get_mask_name", "read_fields", "read_mask", "write_mask",
]  # fmt: skip

"""Grouping of image files into fields by their paths. Opens no image and imports no scientific library."""

lazy from medml.io.layouts.inventory import IN_FILE, Inventory, scan_images
lazy from medml.io.layouts.listing import get_image_root

__all__ = ["IN_FILE", "Inventory", "get_image_root", "scan_images"]

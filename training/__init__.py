"""Training of the segmentation network. See README.md."""

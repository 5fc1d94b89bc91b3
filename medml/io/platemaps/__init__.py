"""Plate maps, which give the contents of each well, and exclusion lists."""

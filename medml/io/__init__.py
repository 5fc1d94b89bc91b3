"""Readers and writers for every file format that medml uses."""

"""The memory that distance matrices require, estimated before any is computed."""

import os
from pathlib import Path


def count_matrix_copies(*methods: str) -> int:
    """Return a job's peak memory, in distance matrices. Most methods need the matrix and one working copy."""
    return max([2, *({"metric": 3, "neighbour_joining": 3, "nonmetric": 14}.get(method, 2) for method in methods)])


def describe_memory_shortage(sample_count: int, *methods: str) -> str:
    """Return an error message if `methods` on `sample_count` samples exceed this machine's memory, else ""."""
    bytes_per_pair = 4 * count_matrix_copies(*methods)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    cgroup_file = Path("/sys/fs/cgroup/memory.max")
    if cgroup_file.exists() and (limit := cgroup_file.read_text().strip()).isdigit():
        memory = min(memory, int(limit))
    if bytes_per_pair * sample_count**2 <= memory:
        return ""
    return (
        f"distance.max_samples: the distances among {sample_count:,} samples would need "
        f"{bytes_per_pair * sample_count**2 / 1e9:,.1f} GB of memory, but the limit is {memory / 1e9:,.1f} GB. "
        f"Set it to {int((0.8 * memory / bytes_per_pair) ** 0.5):,} or less; k-means still assigns every sample."
    )

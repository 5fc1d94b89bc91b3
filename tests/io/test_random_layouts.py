"""Layouts from random name parts, separators and depths are read correctly, or stop with a pattern that reads them."""

import re
from itertools import product
from random import Random

import cv2
import numpy as np
import pytest

from medml.config.images import Images
from medml.io.layouts import scan_images
from medml.io.layouts.channels import UnnamedChannelsError
from medml.io.layouts.pattern_inference import AmbiguousLayoutError
from medml.steps.layout_check import validate_layout

SPELLINGS = {
    "plate": ["plate1 plate2", "BR00117 BR00118", "early late", "P1 P2", "2024-03-01 2024-03-08"],
    "well": [
        "B02 B03 C02", "A1 B1 B2", "WellD04 WellD05", "r02c03 r03c03", "b02 c03", "E05 E06", "C01 C02", "A-01 B-01",
    ],
    "sample": ["liver lung skin", "img1 img2 img3", "001 002 003", "ctrl drug_10uM", "mouse1 mouse2", "Pos0 Pos1"],
    "site": ["s1 s2", "f01 f02", "site1 site2 site3", "1 2", "fov001 fov002", "left right", "F001 F002", "xy1 xy2"],
    "channel": [
        "DAPI GFP", "Hoechst PH3 H2AX", "w1 w2", "ch00 ch01 ch02", "C1 C2", "405 488", "blue red", "lamin ki67",
        "1 2", "d0 d1", "w1DAPI w2Cy5", "a b c", "DAPI Texas_Red", "ch1_DAPI ch2_FITC",
    ],
    "z": ["z1 z2", "Z000 Z001 Z002", "plane1 plane2", "ZStep_1 ZStep_2", "slice1 slice2"],
    "time": ["t0 t1", "T0001 T0002", "frame1 frame2", "0h 24h", "TimePoint_1 TimePoint_2", "00d00h00m 00d02h00m"],
}  # fmt: skip
CONSTANTS = ["exp", "HeLa", "20x", "2024", "scan 7", "raw", "U2OS", "v2"]
SEPARATORS = ["_", "_", "-", " ", "--", ".", "/", "/"]


def generate_layout(seed):
    """Return each path with the index of each of its roles."""
    rng = Random(seed)
    roles = [rng.choice(["well", "well", "sample"])]
    roles += rng.sample(["channel", "channel", "site", "z", "time", "plate"], rng.randint(1, 3))
    values = {role: rng.choice(SPELLINGS[role]).split() for role in roles}
    values |= {f"constant {index}": [rng.choice(CONSTANTS)] for index in range(rng.randint(0, 2))}
    order = rng.sample(list(values), len(values))
    separators = [*rng.choices(SEPARATORS, k=len(order) - 1), ".png"]
    return {
        "".join(values[role][index] + end for role, index, end in zip(order, indices, separators, strict=True)): dict(
            zip(order, indices, strict=True)
        )
        for indices in product(*(range(len(values[role])) for role in order))
    }


def draw_plane(indices, seed):
    """The channels, z planes and frames of a site show the same simulated nuclei, with other sizes and noise."""
    rng = np.random.default_rng([seed, *(indices.get(role, 0) for role in ("plate", "well", "sample", "site"))])
    image = np.zeros((96, 96))
    for center in rng.integers(0, 96, (25, 2)) + indices.get("time", 0):
        cv2.circle(image, center.tolist(), 3 + indices.get("channel", 0), float(rng.integers(60, 160)), -1)
    image = cv2.GaussianBlur(image, (0, 0), 1 + indices.get("z", 0) / 2)
    return np.random.default_rng([seed, *indices.values()]).poisson(10 + image).astype(np.uint8)


def count_fields_and_channels(path, pattern):
    """Read as a run does. If the nuclear channel is unknown, list the channels that the error names."""
    settings = Images(path=path).model_copy(update={"pattern": pattern})
    try:
        inventory = scan_images(settings)
    except UnnamedChannelsError as error:
        settings = settings.model_copy(update={"channels": {f"c{index}": v for index, v in enumerate(error.values)}})
        inventory = scan_images(settings)
    validate_layout(settings, inventory.sources)
    return len(inventory.sources), len(inventory.sources[0].files)


def check_layout(directory, seed):
    """Return "read", "stopped" if a printed pattern gives the true counts, "stopped without remedy" or "wrong"."""
    layout = generate_layout(seed)
    for name, indices in layout.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(directory / name, draw_plane(indices, seed))
    fields = {tuple(i for role, i in indices.items() if role not in ("channel", "z")) for indices in layout.values()}
    expected = len(fields), len({indices.get("channel") for indices in layout.values()})
    try:
        return "read" if count_fields_and_channels(directory, "auto") == expected else "wrong"
    except AmbiguousLayoutError as error:
        counts = [count_fields_and_channels(directory, p) for p in re.findall(r"pattern: '(.*)'", str(error))]
        return "stopped" if expected in counts else "stopped without remedy"


@pytest.mark.parametrize("first_seed", [0, 100, 200])
def test_no_layout_gives_a_wrong_count(tmp_path, first_seed):
    outcomes = {seed: check_layout(tmp_path / str(seed), seed) for seed in range(first_seed, first_seed + 100)}
    assert {seed: list(generate_layout(seed))[-1] for seed in outcomes if outcomes[seed] == "wrong"} == {}
    assert list(outcomes.values()).count("read") >= 50  # stopping every time would also give no wrong count
    assert list(outcomes.values()).count("stopped without remedy") <= 1


@pytest.mark.parametrize("seed", [952, 1265, 1708])
def test_chance_similarity_does_not_make_two_wells_channels(tmp_path, monkeypatch, seed):
    monkeypatch.setitem(SPELLINGS, "well", ["C01 C02"])
    assert check_layout(tmp_path, seed) == "stopped"

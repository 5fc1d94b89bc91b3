from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from medml.io.segments import open_segments_writer, read_masks
from medml.schema.fields import FieldRecord, Source
from medml.steps.label_matching import match_labels

ROOT = Path("/data/plate1")
LABEL_IMAGE = np.zeros((40, 60), np.int32)
LABEL_IMAGE[5:15, 5:15], LABEL_IMAGE[16:26, 26:36] = 1, 70000


def create_record(image, time="", position=0, status="ok"):
    source = Source(image, "p", "", "", "", {"dna": [image], "gfp": [image.replace("dna", "gfp")]})
    return FieldRecord(image, "p", "", "", time, source, position, status, diameter=10, shape=LABEL_IMAGE.shape)


@pytest.fixture
def segments(tmp_path):
    with open_segments_writer(tmp_path / "batch.zip") as add_field:
        for record in (
            create_record("a/dna.tif"),
            create_record("b/dna.tif"),
            create_record("m.tif", "1"),
            create_record("m.tif", "2", 1),
        ):
            add_field(record, LABEL_IMAGE)
        add_field(create_record("truncated.tif", status="truncated"), None)
    return [tmp_path / "batch.zip"]


def test_label_images_round_trip(segments):
    label_images = [label_image for _, label_image in read_masks(segments)]
    assert len(label_images) == 4
    assert all(np.array_equal(label_image, LABEL_IMAGE) for label_image in label_images)


@pytest.mark.parametrize(
    ("image", "x", "y", "time", "expected"),
    [
        ("a/dna.tif", 10, 10, "", "a/dna.tif#1"),
        ("a/dna.tif", 19, 10, "", "a/dna.tif#1"),
        ("a/dna.tif", 20, 5, "", "no nucleus within one radius"),
        ("a/dna.tif", -500, 1e9, "", "no nucleus within one radius"),
        ("a/dna.tif", np.nan, np.nan, "", "a/dna.tif#70000"),
        ("C:/study/images/b/gfp.tif", 10, 10, "", "b/dna.tif#1"),
        ("./b/dna", 10, 10, "", "b/dna.tif#1"),
        ("dna.tif", 10, 10, "", "several images have this name"),
        ("c/dna.tif", 10, 10, "", "no such image"),
        ("m.tif", 10, 10, "02", "m.tif@2#1"),
        ("m.tif", 10, 10, "", "the file holds several fields, and site and time do not name one"),
        ("truncated.tif", 10, 10, "", "the image could not be read"),
    ],
)
def test_label_gets_a_nucleus_id_or_a_reason(segments, image, x, y, time, expected):
    labels = pd.DataFrame({"image": [image], "x": [float(x)], "y": [float(y)], "label": ["a"], "time": [time]})
    assert "".join(match_labels(labels, segments, ROOT).iloc[0]) == expected


def test_conflicting_labels_of_one_nucleus_are_unmatched(segments):
    labels = pd.DataFrame({"image": "a/dna.tif", "x": [6.0, 12, 30, 31], "y": [6.0, 12, 20, 20], "label": list("abcc")})
    assert match_labels(labels, segments, ROOT)["id"].tolist() == ["", "", "a/dna.tif#70000", "a/dna.tif#70000"]


def test_same_file_name_on_another_plate_is_unmatched(segments):
    labels = pd.DataFrame({"image": ["plate1/a/dna.tif", "plate2/a/dna.tif"], "x": 10.0, "y": 10.0, "label": "a"})
    assert match_labels(labels, segments, ROOT)["id"].tolist() == ["a/dna.tif#1", ""]

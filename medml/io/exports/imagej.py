"""Boundaries of objects as the ROI sets of ImageJ's ROI Manager."""

import re
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import find_objects
lazy from roifile import ROI_TYPE, ImagejRoi, roiwrite

_DEFAULT_CLASS = "nucleus"
_MAX_GROUP = 255


def write_rois(path: Path, label_image: np.ndarray, classes: Mapping[int, str], class_names: list[str]) -> None:
    """Write a ROI named <class>_<label> per object. Its ImageJ group, which sets its color, is its class's number.

    `classes` has the class of each label that has one.
    """
    groups = {name: min(number, _MAX_GROUP) for number, name in enumerate(class_names, 1)}
    rois, entry_names = [], []
    for label, box in enumerate(find_objects(label_image), 1):
        if box:
            class_name = classes.get(label, _DEFAULT_CLASS)
            boundary = _trace_boundary(label_image[box] == label) + np.array([box[1].start, box[0].start])
            roi = ImagejRoi.frompoints(boundary, name=f"{class_name}_{label}")
            roi.roitype, roi.group = ROI_TYPE.TRACED, groups.get(class_name, 0)
            rois.append(roi)
            entry_names.append(re.sub(r"[^\w .+-]", "_", roi.name))  # the ROI Manager shows these
    roiwrite(path, rois, name=entry_names, mode="w")


def _trace_boundary(mask: np.ndarray) -> np.ndarray:
    """Return the x and y of the pixel corners around the largest component, so that ImageJ measures its pixels."""
    doubled = mask.repeat(2, axis=0).repeat(2, axis=1).view(np.uint8)
    contours = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    corners = (max(contours, key=cv2.contourArea)[:, 0] + 1) // 2
    return corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)]

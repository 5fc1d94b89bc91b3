"""Print the CPU seconds that OpenCV and DIPlib take to segment an image: `diplib_peer.py IMAGE.npy DIAMETER`.

DIPlib has no build for Python 3.15, so this script runs in its own environment and imports nothing of medml's.
"""

import sys
import time
import timeit
from statistics import median

import cv2
import diplib
import numpy as np


def segment_image(image: np.ndarray, diameter: float) -> np.ndarray:
    """Segment by a Gaussian, square top-hat, Otsu's threshold, distance maxima and a seeded watershed."""
    smooth = cv2.GaussianBlur(image, (0, 0), max(1.0, diameter / 30))
    top_hat = cv2.morphologyEx(smooth, cv2.MORPH_TOPHAT, np.ones((int(2 * diameter) | 1,) * 2, np.uint8))
    mask = cv2.threshold(top_hat, 0, 1, cv2.THRESH_OTSU)[1].astype(np.uint8)
    depth = cv2.GaussianBlur(cv2.distanceTransform(mask, cv2.DIST_L2, 5), (0, 0), 1)
    peaks = (depth == cv2.dilate(depth, np.ones((int(0.8 * diameter) | 1,) * 2, np.uint8))) & (mask > 0)
    seeds = cv2.connectedComponents(peaks.view(np.uint8))[1].astype(np.uint32)
    flags = {"labels", "no gaps", "high first"}
    return np.asarray(diplib.SeededWatershed(depth, seeds, mask > 0, connectivity=1, maxDepth=-1, flags=flags))


if __name__ == "__main__":
    diplib.SetNumberOfThreads(1)
    image, diameter = np.load(sys.argv[1]), float(sys.argv[2])
    seconds = timeit.repeat(lambda: segment_image(image, diameter), timer=time.process_time, repeat=6, number=1)
    print(median(seconds[1:]))

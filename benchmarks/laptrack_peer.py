"""Run by LapTrack's own interpreter: `laptrack_peer.py nuclei.csv points.csv CUTOFF SPLITTING_CUTOFF`, in pixels.

Prints the CPU seconds of `predict` with its default gap closing, and without any. The tracks are the latter's.
"""

import sys
import time
from statistics import median

import pandas as pd
from laptrack import LapTrack

nuclei = pd.read_csv(sys.argv[1])
frames = [rows for _, rows in nuclei.groupby("frame")]
coordinates = [rows[["x", "y"]].to_numpy() for rows in frames]
cutoff, splitting_cutoff = (float(value) ** 2 for value in sys.argv[3:])
for options in ({}, {"gap_closing_cutoff": False}):
    durations = []
    for _ in range(3):
        start = time.process_time()
        graph = LapTrack(cutoff=cutoff, splitting_cutoff=splitting_cutoff, **options).predict(coordinates)
        durations.append(time.process_time() - start)
    print(median(durations))

tracks = {}  # (frame, index) -> track, parent
for number, node in enumerate(sorted(graph)):
    mother = next(graph.predecessors(node), None)
    is_continued = mother is not None and graph.out_degree(mother) == 1
    tracks[node] = tracks[mother] if is_continued else (number, mother and tracks[mother][0])
rows = [frames[frame].index[index] for frame, index in tracks]
pd.DataFrame(tracks.values(), rows, ["track", "parent"]).sort_index().to_csv(sys.argv[2], index=False)

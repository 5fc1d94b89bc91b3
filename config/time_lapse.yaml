# The time-lapse demo: 16 simulated movies of dividing cells. `medml demo --time-lapse` writes its files and a copy of
# this config. The compound `delay` lengthens metaphase by 60 minutes, and under `death` most mitoses end in apoptosis.
title: Simulated time-lapse screen

images:
  path: images
  labels: labels.csv
  interval: 10        # minutes between frames
  pixel_size: 0.65    # micrometres

track: true

platemap: platemap.csv

screen:
  readouts: [duration_mitosis, fate_apoptosis, division_rate, speed]
  primary: duration_mitosis

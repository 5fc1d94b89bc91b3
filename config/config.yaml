# The demo: a simulated siRNA screen of one 96-well plate. `medml demo` writes its files and a copy of this config.
# Paths are relative to the config. docs/configuration.md lists every key.
title: Simulated mitosis screen

images:
  path: images        # searched recursively; plate, well and site are read from the file names
  labels: labels.csv  # image, x, y, label

platemap: platemap.csv

screen:
  by: gene            # hits are called per gene ...
  reagent: sirna      # ... from siRNAs that agree
  role: role          # the column that marks negative and positive controls

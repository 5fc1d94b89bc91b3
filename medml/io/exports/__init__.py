"""Results in the formats of other tools: pycytominer, GraphPad Prism and ImageJ."""

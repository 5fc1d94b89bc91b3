"""Generic table parsing: a file is decoded into grids of cells, and a grid is split into header and body."""

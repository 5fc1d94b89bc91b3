"""Numerical solvers that several models share."""

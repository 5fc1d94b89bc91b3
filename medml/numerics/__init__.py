"""Numerical routines shared by the pure packages."""

"""Tests on the data for dependent samples, and for features that reveal the label."""

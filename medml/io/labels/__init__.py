"""Label files, and the lookup of the fields that their rows refer to."""

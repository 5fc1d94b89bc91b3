"""One reader module per image format, each with `open_stacks(path, exit_stack, apply_palette)`.

To add a format, add its module here, a case to `dispatch`, and its suffixes to `medml.io.layouts.listing.FORMATS`.
"""

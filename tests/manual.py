"""The code blocks of the manual's pages."""

import re

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read_code_blocks(page):
    """Each block's language and text."""
    return BLOCK.findall(page.read_text())

import doctest

import numpy as np
import pytest

import medml.imaging


@pytest.mark.parametrize("name", medml.imaging.__all__)
def test_docstring_example_gives_documented_output(name):
    function = getattr(medml.imaging, name)
    example = doctest.DocTestParser().get_doctest(function.__doc__, {"np": np, name: function}, name, None, 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted > 0
    assert result.failed == 0

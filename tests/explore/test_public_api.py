import doctest
import inspect
import subprocess
import sys

import pytest

from medml import explore
from medml.numerics.encoding import Encoder


@pytest.mark.parametrize("name", explore.__all__)
def test_exported_function_documents_every_parameter(name):
    function = getattr(explore, name)
    assert inspect.isfunction(function)
    for parameter in inspect.signature(function).parameters:
        assert f"\n{parameter} : " in inspect.getdoc(function)


@pytest.mark.parametrize("name", [*explore.__all__, "Encoder"])
def test_docstring_example_gives_the_documented_output(name):
    documented = Encoder if name == "Encoder" else getattr(explore, name)
    docstring_test = doctest.DocTestFinder(recurse=False).find(documented)[0]
    result = doctest.DocTestRunner().run(docstring_test)
    assert result.attempted > 0
    assert result.failed == 0


def test_importing_the_dendrogram_module_loads_neither_scipy_nor_numba():
    """The report job imports it, and requires neither library."""
    code = "import sys, medml.explore.dendrogram; print(sorted({'scipy', 'numba'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"

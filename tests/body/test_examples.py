"""Runs the examples in the docstrings of the main classes."""

import doctest
import sys

import pytest

from crosscam.body import Figure, Fit, Fitter
from crosscam.runtime.trained import Preparation


@pytest.mark.parametrize("documented", [Fitter, Fit, Figure, Preparation])
def test_the_example_in_the_docstring_runs(documented, fitter, crops):
    names = {**vars(sys.modules[documented.__module__]), "Fitter": Fitter, "crop": crops[0]}
    example = doctest.DocTestParser().get_doctest(documented.__doc__, names, documented.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed

"""The fixtures of broken-class are true: a function raises if and only if it holds a mark."""

import inspect
import runpy

import pytest
from support import REPOSITORY

CASES = sorted((REPOSITORY / "fixtures" / "api" / "broken-class").glob("*.py"))


def raises(function):
    try:
        function()
    except (TypeError, ValueError):
        return True
    return False


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_python_refuses_just_the_marked_classes(case):
    functions = {
        name: function
        for name, function in runpy.run_path(str(case), run_name="__main__").items()
        if inspect.isfunction(function) and function.__code__.co_filename == str(case)
    }
    marked = {name for name, it in functions.items() if "# expect:" in inspect.getsource(it)}

    assert functions
    assert {name for name, function in functions.items() if raises(function)} == marked

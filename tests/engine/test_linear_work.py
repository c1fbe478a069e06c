"""Twice the code takes twice the work, counted in lines of smellscan that run."""

import sys
from collections import Counter

import pytest
import shapes
from support import scan_project, write_project

STEP = 10
MOST_LINES_PER_PAIR = 4  # a comparison of every two things, and nothing more, comes to this


def lines_run(folder, files):
    """By function."""
    counts = Counter()

    def count(frame, event, argument):
        counts[frame.f_code] += 1
        return count

    def enter(frame, event, argument):
        return count if frame.f_globals.get("__name__", "").startswith("smellscan.") else None

    write_project(folder, files)
    usual = sys.gettrace()
    sys.settrace(enter)
    try:
        scan_project(folder)
    finally:
        sys.settrace(usual)
    return counts


@pytest.mark.parametrize("shape", shapes.SHAPES, ids=lambda shape: shape.__name__)
def test_no_function_does_work_for_each_pair(tmp_path, shape):
    first = shapes.LEAST_SIZES.get(shape, 2)
    scan_project(write_project(tmp_path / "warm", shape(first)))
    small, medium, large = (
        lines_run(tmp_path / str(size), shape(size))
        for size in (first, first + STEP, first + 2 * STEP)
    )
    assert large.total() > medium.total() > small.total()
    per_pair = Counter()
    for code in large:
        bend = large[code] - 2 * medium[code] + small[code]
        per_pair[code.co_qualname.partition(".<locals>")[0]] += bend / (2 * STEP**2)
    assert {name: lines for name, lines in per_pair.items() if lines > MOST_LINES_PER_PAIR} == {}

"""Suppression comments."""

import pytest
from support import places, scan_project, write_project

from smellscan.core.location import Location
from smellscan.engine.findings.suppression import with_suppression

pytestmark = pytest.mark.usefixtures("sample_rules")


def test_suppression_comments(tmp_path):
    source = """
        print(1)  # smellscan: ignore[sample-print] a reason
        print(2)  # noqa  # smellscan: ignore[sample-import, sample]
        print(3)  # smellscan: ignore[sample-import]
        print("# smellscan: ignore[sample-print]")
        print(
            5,
        )  # smellscan: ignore[sample-print]
        # smellscan: ignore[sample-print]
        print(9)
    """
    whole = "print(1)\n# smellscan: ignore-file[sample-print]\nprint(2)\n"
    write_project(tmp_path, {"a.py": source, "b.py": whole})
    assert places(scan_project(tmp_path, ["sample-print", "meta"])) == [
        ("a.py", 3, "sample-print"),
        ("a.py", 4, "sample-print"),
        ("a.py", 8, "unused-suppression"),
        ("a.py", 9, "sample-print"),
    ]


def test_writing_a_suppression():
    at = Location("a.py", 1, 1, 1, 2)
    _, once = with_suppression(["print(1) "], at, "a")
    assert once == "print(1)  # smellscan: ignore[a]"
    twice = with_suppression([once + " why"], at, "b")
    assert twice == (1, "print(1)  # smellscan: ignore[a, b] why")

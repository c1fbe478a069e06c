"""What decides between a warning and a note, and what stays of a rule in preview."""

import pytest
from support import REPOSITORY, read_project, scan_project, write_project

from smellscan.core.finding import Level

FIXTURES = REPOSITORY / "fixtures"
COMMAND = '[project]\nname = "shop"\nversion = "1"\n[project.scripts]\nshop = "shop:words"\n'


def levels(folder, case, extra=None):
    """The level of each finding in a fixture, by its message."""
    files = read_project(FIXTURES / case) | (extra or {})
    rule = case.split("/")[1]
    found = scan_project(write_project(folder, files), [rule]).findings
    return {finding.message: finding.level for finding in found if finding.rule == rule}


@pytest.mark.parametrize(
    ("case", "warned", "noted"),
    [
        ("reliability/swallowed-error/short-or-commented.py", "`enrol`", "`expel`"),
        ("reliability/swallowed-error/lost-writes.py", "`store`", "`publish`"),
        ("reliability/swallowed-error/lost-writes.py", "`merge`", "`consume`"),
        ("reliability/incomplete-pagination/aws.py", "`listing`", "`Inventory.users`"),
    ],
)
def test_a_sure_loss_outranks_a_likely_one(tmp_path, case, warned, noted):
    found = {message.split()[0]: level for message, level in levels(tmp_path, case).items()}
    assert (found[warned], found[noted]) == (Level.WARNING, Level.NOTE)


@pytest.mark.parametrize(
    ("extra", "level"), [({}, Level.NOTE), ({"pyproject.toml": COMMAND}, Level.WARNING)]
)
def test_an_installed_command_runs_from_anywhere(tmp_path, extra, level):
    found = levels(tmp_path, "reliability/cwd-relative-path/anchored-elsewhere", extra)
    assert list(found.values()) == [level]


SPECIAL = """
import sys
from unittest import mock
def pay(bank):
    if {}:
        return True
    return bank.pay()
"""


def test_detecting_a_mock_outranks_detecting_the_runner(tmp_path):
    rule = "test-special-case"
    files = {"shop/__init__.py": "", "shop/a.py": SPECIAL.format("isinstance(bank, mock.Mock)")}
    files["shop/b.py"] = SPECIAL.format("'pytest' in sys.modules")
    found = scan_project(write_project(tmp_path, files), [rule]).findings
    assert {finding.location.path: finding.level for finding in found} == {
        "shop/a.py": Level.WARNING,
        "shop/b.py": Level.NOTE,
    }

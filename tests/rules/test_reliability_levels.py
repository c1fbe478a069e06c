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
        ("reliability/swallowed-error/short-or-commented.py", "`enrol`", "`submit`"),
        ("reliability/swallowed-error/answers.py", "`save_quota_mutely`", "`profile_file`"),
        ("reliability/swallowed-error/what-is-lost.py", "`add_user`", "`prices`"),
        ("reliability/swallowed-error/what-is-lost.py", "`refuse_if_locked`", "`parent_title`"),
    ],
)
def test_a_lost_write_outranks_a_lost_reading(tmp_path, case, warned, noted):
    found = {message.split()[0]: level for message, level in levels(tmp_path, case).items()}
    assert (found[warned], found[noted]) == (Level.WARNING, Level.NOTE)


@pytest.mark.parametrize(
    ("extra", "level"), [({}, Level.NOTE), ({"pyproject.toml": COMMAND}, Level.WARNING)]
)
def test_an_installed_command_runs_from_anywhere(tmp_path, extra, level):
    found = levels(tmp_path, "reliability/cwd-relative-path/application", extra)
    assert list(found.values()) == [level]


EMPTY = """
import requests
def rows(db, url):
    try:
        reply = {}
        first = reply[0]
        second = reply[1]
        both = [first, second]
        return both
    except Exception:
        return []
"""
STUB = (
    "def scan(path):\n    # TODO: implement this\n    return {}\ndef run():\n    print(scan(1))\n"
)
UNREAD = '''
def greet(name, {}):
    """Greet.

    Args:
        loud: Whether to shout.
    """
    text = "Hello " + name
    print(text)
def run():
    greet("Ann", True)
'''
SPECIAL = """
import sys
from unittest import mock
def pay(bank):
    if {}:
        return
    bank.pay()
"""


@pytest.mark.parametrize(
    ("rule", "template", "warned", "noted"),
    [
        ("error-as-empty", EMPTY, "requests.get(url).json()", "db.execute('SELECT 1').fetchone()"),
        ("fake-implementation", STUB, "True", "[]"),
        ("ignored-argument", UNREAD, "loud=False", "loud"),
        ("test-special-case", SPECIAL, "isinstance(bank, mock.Mock)", "'pytest' in sys.modules"),
    ],
)
def test_the_stronger_evidence_is_a_warning(tmp_path, rule, template, warned, noted):
    files = {"shop/__init__.py": "", "shop/a.py": template.format(warned)}
    files["shop/b.py"] = template.format(noted)
    found = scan_project(write_project(tmp_path, files), [rule]).findings
    assert {finding.location.path: finding.level for finding in found} == {
        "shop/a.py": Level.WARNING,
        "shop/b.py": Level.NOTE,
    }

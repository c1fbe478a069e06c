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
LOGGED = "import logging" + EMPTY.format("requests.get(url).json()").replace(
    "return []", "{}\n        return []"
)
STUB = (
    "def scan(path):\n    # TODO: implement this\n    return {}\ndef run():\n    print(scan(1))\n"
)
ADMITTED = "def due(bill):\n    # {}\n    return True\ndef run():\n    print(due(1))\n"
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
        return True
    return bank.pay()
"""


@pytest.mark.parametrize(
    ("rule", "template", "warned", "noted"),
    [
        ("error-as-empty", EMPTY, "requests.get(url).json()", "db.execute('SELECT 1').fetchone()"),
        ("error-as-empty", LOGGED, "pass", "logging.exception('no luck')"),
        ("fake-implementation", STUB, "True", "[]"),
        ("ignored-argument", UNREAD, "loud=False", "loud"),
        ("ignored-argument", UNREAD, "loud=None", "loud=True"),
        ("fake-implementation", ADMITTED, "A real implementation would ask", "For now"),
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

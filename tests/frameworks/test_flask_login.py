"""Flask-Login's `current_user`, against a package that has the same names in the same places."""

import pytest
from support import build_program, make_environment

from smellscan.absence.attributes import Outcome, judge_read

PACKAGE = {
    "flask_login/__init__.py": "from .mixins import UserMixin\nfrom .utils import current_user",
    "flask_login/mixins.py": "class UserMixin:\n    is_active = True",
    "flask_login/utils.py": "from werkzeug.local import LocalProxy\ncurrent_user = LocalProxy(0)",
}
APPLICATION = """
from flask_login import UserMixin, current_user

class Member(UserMixin):
    name = ""

class Guest:
    greeting = ""

def view():
    return current_user.{}
"""
DUCK = "class Robot:\n    def is_authenticated(self): ..."


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return make_environment(tmp_path_factory.mktemp("login") / "environment", PACKAGE)


@pytest.mark.parametrize(
    ("name", "more", "is_absent"),
    [
        ("name", "", False),
        ("is_active", "", False),
        ("_get_current_object", "", False),
        ("greeting", "", True),
        ("greeting", "manager.anonymous_user = Guest", False),
        ("title", "manager.anonymous_user = Guest", True),
        ("title", "manager.anonymous_user = make_guest()", False),
        ("title", DUCK, False),
    ],
)
def test_current_user_is_of_the_user_class(name, more, is_absent, python, tmp_path):
    program = build_program(tmp_path, {"app.py": APPLICATION.format(name) + more}, python=python)
    (view,) = program.project.scopes_with("def:view")
    assert (judge_read(program, view, view.body.reads[0]) is Outcome.ABSENT) == is_absent

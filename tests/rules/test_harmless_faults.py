"""What is true but loses nothing is a note, and its help says what to do."""

import pytest
from support import scan_project, write_project

ROUTES = {
    "flask": "app = flask.Flask(__name__)",
    "fastapi": "app = fastapi.FastAPI()",
}


def findings(folder, rule, files):
    return scan_project(write_project(folder, files), [rule]).findings


@pytest.mark.parametrize("package", ROUTES)
@pytest.mark.parametrize(("reply", "level"), [("ok", "note"), ("other", "warning")])
def test_a_hidden_route_that_is_a_copy(tmp_path, package, reply, level):
    source = f"""
        import {package}
        {ROUTES[package]}
        @app.get("/status")
        def status():
            return "ok"
        @app.get("/status")
        def old_status():
            return "{reply}"
        """
    (found,) = findings(tmp_path, "bad-route", {"app.py": source})
    assert (found.level, found.help.startswith("delete")) == (level, level == "note")


@pytest.mark.parametrize(("keyword", "level"), [("case", "note"), ("role", "warning")])
def test_a_keyword_that_pydantic_drops(tmp_path, keyword, level):
    source = f"""
        from pydantic import BaseModel
        class Member(BaseModel):
            roles: list = []
        Member({keyword}=1)
        """
    assert [found.level for found in findings(tmp_path, "bad-call", {"a.py": source})] == [level]


@pytest.mark.parametrize(("check", "level"), [("", "note"), ("assert plan.language", "warning")])
def test_a_test_that_sets_a_removed_field(tmp_path, check, level):
    files = {
        "shop/__init__.py": "",
        "shop/models.py": """
            from django.db import models
            class Plan(models.Model):
                name = models.TextField()
            def english():
                return Plan(language="en")
            """,
        "shop/test_plan.py": f"""
            from shop.models import Plan
            def test_plan():
                plan = Plan()
                plan.language = "en"
                plan.save()
                {check}
            """,
    }
    assert [found.level for found in findings(tmp_path, "unknown-field", files)] == [level]


def test_the_help_for_a_validation_error_that_is_made_as_in_pydantic_1(tmp_path):
    source = "from pydantic import ValidationError\nraise ValidationError([{}])"
    (found,) = findings(tmp_path, "bad-call", {"a.py": source})
    assert "from_exception_data" in found.help

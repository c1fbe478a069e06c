"""Help that would mislead if it were taken from the fault alone, and levels by a file's role."""

from support import make_environment, scan_project, write_project

from smellscan.core.finding import Level


def found(folder, files, *rules):
    return scan_project(write_project(folder, files), list(rules)).findings


def test_the_missing_argument_is_placed_by_the_names_of_the_others(tmp_path):
    source = """
        def start(app, acquire, release): ...
        def boot(app, acquire, release, other):
            start(acquire, release)
            start(app, release)
            start(other, release)
            start(app, acquire)
    """
    assert [one.help for one in found(tmp_path, {"jobs.py": source}, "bad-call")] == [
        "`acquire` is taken as `app`: pass `app` before it",
        "`release` is taken as `acquire`: pass `acquire` before it",
        "`release` is taken as `acquire`: pass what is missing before it",
        "pass `release`",
    ]


def test_a_name_that_only_qualifies_is_not_suggested(tmp_path):
    source = """
        from dataclasses import dataclass
        @dataclass
        class Talk:
            summary: str
            delay: int
        def language(talk: Talk):
            return getattr(talk, "summary_language", None)
        def wait(talk: Talk):
            return getattr(talk, "delay_seconds", None)
    """
    language, wait = found(tmp_path, {"talks.py": source}, "always-default")
    assert (language.level, wait.level) == (Level.NOTE, Level.WARNING)
    assert "summary" not in language.help
    assert wait.help == "did you mean `delay`?"


def test_a_package_belongs_in_the_plain_list(tmp_path):
    files = {
        "requirements-gpu.txt": "numpy\n",
        "requirements.txt": "rich\n",
        "app.py": "import requests\n",
    }
    (finding,) = found(tmp_path, files, "undeclared-dependency")
    assert finding.help == "add `requests` to requirements.txt"


def test_is_becomes_equality_for_an_ordinary_value(tmp_path):
    source = """
        from sqlalchemy import select
        from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column
        class Base(DeclarativeBase): ...
        class User(Base):
            __tablename__ = "users"
            id: Mapped[int] = mapped_column(primary_key=True)
        def statements(key):
            yield select(User).where(User.id is key)
            yield select(User).where(User.id is not key)
            yield select(User).where(User.id is None)
    """
    helps = [one.help for one in found(tmp_path, {"users.py": source}, "dead-branch")]
    assert helps == ["use `==`", "use `!=`", "use `.is_(...)`"]


def test_what_only_may_fail_is_a_note_in_a_script(tmp_path):
    source = """
        def tag(repo):
            last = None
            if repo.tags:
                last = repo.tags[0]
            return last.name
        def title(repo):
            if repo.is_public:
                name = repo.name
            return name
    """
    files = {"scripts/release.py": source, "shop/__init__.py": "", "shop/release.py": source}
    findings = found(tmp_path, files, "none-access", "maybe-unbound")
    assert sorted((one.location.path, one.level) for one in findings) == [
        *[("scripts/release.py", Level.NOTE)] * 2,
        *[("shop/release.py", Level.WARNING)] * 2,
    ]


def test_a_key_of_other_dicts_is_not_taken_for_a_slip(tmp_path):
    source = """
        def reply(text):
            return {"context": text, "received": True}
        def page(text):
            return {"content": text}
        def show(text):
            return reply(text).get("content"), reply(text).get("recieved")
    """
    word, slip = found(tmp_path, {"chat.py": source}, "always-default")
    assert (word.level, slip.level) == (Level.NOTE, Level.WARNING)
    assert "context" not in word.help


def test_a_placeholder_is_a_warning_only_where_a_call_is_seen_to_leave_it(tmp_path):
    source = """
        def left(days):
            limit = None
            if days > 0:
                limit = days * 24
            return limit + 1
        def perhaps(days):
            limit = None
            if days > 0:
                limit = days * 60
            return limit + 1
        def run(days):
            return left(0), perhaps(days)
    """
    levels = [one.level for one in found(tmp_path, {"limits.py": source}, "none-access")]
    assert levels == [Level.WARNING, Level.NOTE]


def test_a_route_declared_twice_is_not_mended_by_order(tmp_path):
    source = """
        from flask import Flask
        app = Flask(__name__)
        @app.get("/search")
        def search():
            return "form"
        @app.get("/search")
        def submit():
            return "results"
    """
    [finding] = found(tmp_path, {"app.py": source}, "bad-route")
    assert finding.help == "check its HTTP method and its path, or delete one of the two"


def test_a_variable_that_only_leaves_a_gap_in_the_text_is_a_note(tmp_path):
    source = """
        from flask import Flask, render_template
        app = Flask(__name__)
        def page():
            return render_template("page.html", title="x")
        def renamed():
            return render_template("list.html", rows=[])
    """
    files = {
        "app.py": source,
        "templates/page.html": '<a href="{{ link }}">{{ title }}{{ gap }}</a> {{ crash.hour }}',
        "templates/list.html": "<p>{% for item in items %}{{ item }}{% endfor %}</p>",
    }
    levels = {one.subject: one.level for one in found(tmp_path, files, "unknown-template")}
    assert levels == {
        "page.html link": Level.WARNING,
        "page.html gap": Level.NOTE,
        "page.html crash": Level.WARNING,
        "list.html items": Level.WARNING,
    }


def test_dead_logic_that_only_tests_reach_is_a_note(tmp_path):
    source = """
        def used(kind):
            return f"a {kind}" or "none"
        def tried(kind):
            return f"the {kind}" or "none"
        print(used(1))
    """
    test = "from names import tried, used\ndef test_both():\n    assert tried(1) != used(1)\n"
    findings = found(tmp_path, {"names.py": source, "tests/test_names.py": test}, "dead-branch")
    assert [one.level for one in findings] == [Level.WARNING, Level.NOTE]


def test_doubtful_keys_and_logged_secrets_are_notes_in_a_script(tmp_path):
    source = """
        import logging
        def weigh(crates):
            if not crates:
                return {"ok": False}
            return {"ok": True, "kilos": sum(crates)}
        def reply():
            return {"received": True}
        def show(crates, password):
            logging.warning("using %s", password)
            result = weigh(crates)
            return result["kilos"], reply().get("recieved")
    """
    files = {"scripts/load.py": source, "shop/__init__.py": "", "shop/load.py": source}
    findings = found(tmp_path, files, "unknown-key", "always-default", "logged-secret")
    assert sorted((one.location.path, one.level) for one in findings) == [
        *[("scripts/load.py", Level.NOTE)] * 3,
        *[("shop/load.py", Level.WARNING)] * 3,
    ]


def test_a_copy_is_not_told_to_bind_parameters(tmp_path):
    source = """
        from flask import request
        def export(cursor, out):
            town = request.args["town"]
            cursor.copy_expert(f"COPY (SELECT * FROM shops WHERE town = '{town}') TO STDOUT", out)
        def export_as_advised(cursor, out):
            town = request.args["town"]
            text = cursor.mogrify("COPY (SELECT * FROM shops WHERE town = %s) TO STDOUT", [town])
            cursor.copy_expert(text, out)
    """
    (finding,) = found(tmp_path, {"export.py": source}, "string-built-sql")
    assert "mogrify" in finding.help and "bind" not in finding.help


def test_a_library_is_judged_by_the_form_that_is_called(tmp_path):
    library = """
        from typing import overload
        from warnings import deprecated
        @overload
        @deprecated("Pass some values.")
        def fill(text: str) -> str: ...
        @overload
        def fill(text: str, first: str) -> str: ...
        def fill(text, first=""):
            return text + first
        class Line:
            async def close(self):
                self.driver = None
            def dial(self, driver) -> "Line":
                return driver.run(self)
            def hold(self) -> "Line":
                return self
    """
    source = """
        from phone import Line, fill
        async def call(driver):
            await Line().dial(driver)
            await Line().hold()
            return fill("hello")
    """
    python = make_environment(tmp_path / "env", {"phone/__init__.py": library})
    project = write_project(tmp_path / "project", {"call.py": source})
    result = scan_project(project, ["missing-await", "deprecated-api"], python=python)
    awaited, called = sorted(result.findings, key=lambda one: one.location.line)
    assert "Line.hold" in awaited.message
    assert "this way of calling `fill`" in called.message

"""Help that would mislead if it were taken from the fault alone, and levels by a file's role."""

from support import scan_project, write_project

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

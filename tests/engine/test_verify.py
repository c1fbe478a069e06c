"""`--verify` runs reproductions in the target interpreter, and nothing else."""

import os

import pytest
from support import make_environment, site_packages, write_project

from smellscan import Finding, Level, Location
from smellscan.engine.findings import verification
from smellscan.environment.discovery import find_environment

PACKAGES = {
    "kit/__init__.py": "def make(size): ...",
    "kit/extra.py": "",
    "broken.py": "import absent_dependency",
    "slow.py": "import time; time.sleep(60)",
    "bridge.py": "import app",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    planted = f"open({str(root / 'ran')!r}, 'w').close()"
    write_project(root, {"src/app.py": planted, "src/sitecustomize.py": planted})
    environment = make_environment(root / ".venv", PACKAGES)
    (site_packages(environment) / "editable.pth").write_text(f"{root / 'src'}\n")
    return root


def verify(project, *lines):
    place = Location("a.py", 1, 1, 1, 2)
    findings = [
        Finding(rule="r", level=Level.ERROR, message="m", location=place, reproduce=line)
        for line in lines
    ]
    environment = find_environment(str(project / ".venv"), project, os.environ)
    kept, notices = verification.verify(findings, environment, project, jobs=2)
    return [finding.confirmed for finding in kept], notices


def test_failures_are_confirmed(project):
    lines = [
        "import kit; kit.nope",
        "from kit import nope",
        "import kit.nope",
        "import inspect, kit; inspect.signature(kit.make).bind(None, colour=None)",
    ]
    assert verify(project, *lines, "") == ([True, True, True, True, False], [])


def test_what_works_is_dropped_with_a_notice(project):
    kept, notices = verify(project, "import kit.extra", "import kit; kit.extra")
    assert kept == [True]
    assert notices == ["a.py:1: r dropped: `import kit.extra` ran without an error"]


def test_a_library_that_does_not_load_confirms_nothing(project):
    kept, (notice,) = verify(project, "from broken import nope")
    assert (kept, notice.endswith("for another reason")) == ([False], True)


def test_a_timeout_keeps_the_finding(project, monkeypatch):
    monkeypatch.setattr(verification, "TIME_LIMIT_SECONDS", 1)
    kept, (notice,) = verify(project, "import slow; slow.nope")
    assert (kept, "took more than 1 seconds" in notice) == ([False], True)


def test_project_code_does_not_run_even_through_an_editable_install(project):
    kept, notices = verify(project, "import app; app.nope", "import bridge; bridge.nope")
    assert kept == [False, False]
    assert all(notice.endswith("the project's own code") for notice in notices)
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    "line",
    [
        "import kit; kit.make(1)",
        "import inspect, kit; inspect.signature(kit.make).bind(kit.make(1))",
        "import inspect, kit; inspect.signature(kit.make(1)).bind()",
        "import kit as inspect; inspect.signature(inspect.make).bind()",
        "import kit; kit.size = 1",
        "import kit.__main__",
        "from . import kit",
        "import",
    ],
)
def test_only_inert_lines_are_run(project, line):
    kept, (notice,) = verify(project, line)
    assert (kept, "does more than import and look" in notice) == ([False], True)

"""Caches never lie: after any series of changes, a cached scan equals a fresh one."""

import random
import shutil
from functools import partial

import pytest
from notebooks import notebook
from random_changes import (
    INPUTS,
    KIT_RELEASES,
    SEEDS,
    SETTINGS,
    Changer,
    DemoChanger,
    MonorepoChanger,
    install_kit,
)
from support import (
    REPOSITORY,
    make_scanner,
    read_project,
    run_smellscan,
    write_project,
)

from smellscan.engine.request import Request

FIXTURES = REPOSITORY / "fixtures"
ANY_SIZE = Request(may_be_empty=True)  # a change may delete the last file
SEVERAL_FILES = [
    case
    for case in sorted(FIXTURES.glob("*/*/*/"))
    if len(list(case.rglob("*.py"))) > 1 and not (case / "after").exists()
]
WITH_INPUTS = [
    case
    for case in sorted(FIXTURES.glob("wiring/*/*/"))
    if any(path.suffix in INPUTS for path in case.rglob("*"))
]
SAMPLE_SITE = {
    "views.py": "mail = 1\npages = 2\n",
    "templates/base.html": '{% include "menu" %}\n{% include "gone" %}\n',
    "templates/menu.html": '{% include "base" %}\n',
    "mail/note.txt": '{% include "menu" %}\n{% include "lost" %}\n',
    "pages/a.html": '{% include "gone" %}\n',
    "tools/unread.txt": '{% include "gone" %}\n',
    "schema.sql": "\\i base\n\\i gone\n",
}
WITH_NOTEBOOKS = {
    "prices.py": "def total(items):\n    return sum(items)\n",
    "sales.ipynb": notebook("import prices\n%time x = 1\n", "prices.total([x])\nprices.mean()\n"),
    "work/trial.ipynb": notebook("def half(n):\n    return n / 2\n", "half(1, 2)\nprint(gone)\n"),
}


def outcome(result):
    assert not result.failures, "\n".join(result.failures)
    return result.findings, result.notices, result.line_counts


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """Scans with no memory of any project. Only outlines of libraries are kept, for speed."""
    cache = tmp_path_factory.mktemp("fresh-cache")

    def scan(project, **options):
        shutil.rmtree(cache / "projects", ignore_errors=True)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SMELLSCAN_CACHE_DIR", str(cache))
            return outcome(make_scanner(project, **options).scan(ANY_SIZE))

    return scan


def follow_changes(project, change, steps, fresh, **options):
    """A Scanner that stays alive, and a new one for each step, must agree with a fresh scan."""
    twin = project.with_name("twin") / project.name  # the two must not share a saved state
    twin.mkdir(parents=True)
    alive, history = make_scanner(project, **options), []
    for _ in range(steps):
        shutil.rmtree(twin)
        shutil.copytree(project, twin, symlinks=True)
        expected = fresh(project, **options)
        assert outcome(alive.scan(ANY_SIZE)) == expected, history
        assert outcome(make_scanner(twin, **options).scan(ANY_SIZE)) == expected, history
        history.append(change())
    return twin


@pytest.mark.parametrize("seed", SEEDS)
def test_random_changes_to_the_demo_its_settings_and_its_packages(tmp_path, fresh, seed):
    project, environment = tmp_path / "demo", tmp_path / "env"
    changer = DemoChanger(project, environment, seed)
    twin = changer.folder = follow_changes(project, changer.step, 15, fresh, python=environment)
    changer.step()
    command = [twin, "--python", environment, "--format", "json"]
    cached, uncached = run_smellscan(*command), run_smellscan(*command, "--no-cache")
    assert cached.returncode < 2, cached.stderr
    assert (cached.stdout, cached.stderr) == (uncached.stdout, uncached.stderr)


def test_each_setting_and_each_release_with_no_edit_between(tmp_path, fresh):
    """A random edit beside such a change could redo, by luck, what the change left stale."""
    project, environment = tmp_path / "demo", tmp_path / "env"
    DemoChanger(project, environment, 0)
    changes = [partial(install_kit, environment, at) for at in (*range(len(KIT_RELEASES)), 1)]
    changes += [partial(write_project, project, {"smellscan.toml": text}) for text in SETTINGS]
    steps = len(changes) + 1
    follow_changes(project, lambda: changes and changes.pop(0)(), steps, fresh, python=environment)


@pytest.mark.usefixtures("sample_rules")
@pytest.mark.parametrize("seed", SEEDS)
def test_random_changes_to_templates_and_sql(tmp_path, fresh, seed):
    project, select = write_project(tmp_path / "site", SAMPLE_SITE), ["sample-include", "meta"]
    follow_changes(project, Changer(project, seed).step, 60, fresh, select=select)


@pytest.mark.usefixtures("sample_rules")
@pytest.mark.parametrize("seed", SEEDS)
def test_random_changes_to_sub_projects_their_settings_and_environments(tmp_path, fresh, seed):
    project = tmp_path / "monorepo"
    follow_changes(project, MonorepoChanger(project, seed).step, 12, fresh, python=None)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_changes_to_notebooks(tmp_path, fresh, seed):
    project = write_project(tmp_path / "study", WITH_NOTEBOOKS)
    assert {finding.location.path for finding in fresh(project)[0]} == WITH_NOTEBOOKS.keys() - {
        "prices.py"
    }
    follow_changes(project, Changer(project, seed).step, 20, fresh, select=["api", "meta"])


@pytest.mark.parametrize("seed", range(len(SEEDS) * 6))
def test_random_changes_to_the_rules_own_cases(tmp_path, fresh, seed):
    cases = WITH_INPUTS if WITH_INPUTS and seed % 3 == 2 else SEVERAL_FILES
    case = random.Random(seed).choice(cases or [FIXTURES / "demo"])
    project = write_project(tmp_path / "project", read_project(case))
    follow_changes(project, Changer(project, seed).step, 6, fresh, preview=True)

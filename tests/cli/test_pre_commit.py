"""The real pre-commit, on a project that has an environment of its own."""

import re
import shutil
import subprocess
import sys

import monorepo
import pytest
from distribution import installing_environment, publish
from support import commit_all, git, make_environment, write_project

PRE_COMMIT = [sys.executable, "-m", "pre_commit"]
FILES = {
    ".gitignore": ".venv/\n",
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\ndependencies = ["warehouse"]\n',
    "shop/__init__.py": "from shop.tax import RATE\n",
    "shop/tax.py": "RATE = 0.2\n",
    "shop/old.py": "import math\n\nmath.cube(2)\n",
}
FAULT = "import json\n\njson.parse('1')\n"
INSTALLED = {
    "warehouse/__init__.py": "def reserve(sku): ...\n",
    "warehouse-1.0.dist-info/METADATA": "Name: warehouse\nVersion: 1.0\n",
    "warehouse-1.0.dist-info/RECORD": "warehouse/__init__.py,,\n",
}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return publish(tmp_path_factory.mktemp("repository"))


@pytest.fixture
def project(tmp_path, repository):
    hook = f"repos: [{{repo: '{repository}', rev: HEAD, hooks: [{{id: smellscan}}]}}]\n"
    write_project(tmp_path, FILES | {".pre-commit-config.yaml": hook})
    make_environment(tmp_path / ".venv", INSTALLED)
    commit_all(tmp_path)
    return tmp_path


@pytest.fixture
def pre_commit(project, tmp_path_factory):
    """Runs pre-commit. The hook is installed once for all tests, except by `try-repo`."""
    home = tmp_path_factory.getbasetemp() / "pre-commit-home"
    variables = installing_environment(PRE_COMMIT_HOME=str(home))
    variables["PATH"] = ":".join(
        folder for folder in variables["PATH"].split(":") if not folder.startswith(sys.prefix)
    )

    def run(*arguments, command=PRE_COMMIT):
        command = [*command, *arguments]
        return subprocess.run(command, cwd=project, env=variables, capture_output=True, text=True)

    return run


@pytest.fixture
def hooked_git(project, pre_commit):
    """Runs git with the hooks installed. Returns the files whose findings block it."""
    stages = ("pre-commit", "pre-merge-commit", "pre-push")

    def run(*arguments):
        pre_commit("install", *(f"--hook-type={name}" for name in stages))
        done = pre_commit(*arguments, command=["git", "-c", "user.name=T", "-c", "user.email=t@t"])
        shutil.rmtree(project / ".git/hooks")
        output = done.stdout + done.stderr
        files = sorted(set(re.findall(r"(shop/\w+\.py):\d", output)))
        assert ("Failed" if files else "Passed") in output and bool(done.returncode) == bool(files)
        return files

    return run


def stage(project, files):
    write_project(project, files)
    git(project, "add", "--all")


def test_try_repo_checks_against_the_projects_packages(project, repository, pre_commit):
    # libcst is in the hook's own environment, but not in the project's.
    stage(project, {"shop/__init__.py": "import libcst\nimport warehouse\n\nwarehouse.hold(1)\n"})
    done = pre_commit("try-repo", repository, "smellscan")
    assert done.returncode == 1
    assert "error[unknown-module]" in done.stdout and "shop/__init__.py:1:" in done.stdout
    assert "error[unknown-member]" in done.stdout and "shop/__init__.py:4:" in done.stdout
    assert "shop/old.py" not in done.stdout


def test_old_findings_and_untracked_files_do_not_block(project, pre_commit):
    stage(project, {"shop/old.py": "import math\nimport warehouse\n\nmath.cube(2)\n"})
    write_project(project, {"draft.py": "def ("})
    done = pre_commit("run")
    assert (done.returncode, "Passed" in done.stdout) == (0, True), done.stdout


def test_a_commit_that_only_changes_a_template_is_checked(project, pre_commit, sample_plugin):
    command = ["env", "PYTHONPATH=" + sample_plugin["PYTHONPATH"], *PRE_COMMIT]
    commit_all(write_project(project, {"shop/templates/a.html": '{% include "old" %}\n'}))
    stage(project, {"shop/templates/a.html": '{% include "old" %}\n{% include "new" %}\n'})
    done = pre_commit("run", command=command)
    assert done.returncode == 1
    assert "`new` is missing" in done.stdout and "`old`" not in done.stdout


def test_a_change_to_a_shared_package_is_blocked_by_the_services_it_breaks(project, pre_commit):
    monorepo.write(project)
    stage(project, {monorepo.MONEY: monorepo.RENAMED})
    done = pre_commit("run")
    assert done.returncode == 1
    assert set(re.findall(r"(\S+\.py):\d+:\d", done.stdout)) == set(monorepo.USERS), done.stdout
    output = pre_commit("run", "--all-files").stdout
    assert "services/new/app/client.py" in output and "services/old/app/client.py" not in output


def test_a_commit_that_only_deletes_reports_the_imports_it_breaks(project, pre_commit):
    git(project, "rm", "shop/tax.py")
    done = pre_commit("run")
    assert done.returncode == 1
    assert "error[unknown-module]" in done.stdout and "shop/__init__.py:1:" in done.stdout


def test_with_nothing_staged_it_scans_everything(pre_commit):
    done = pre_commit("run", "--all-files")
    assert done.returncode == 1
    assert "shop/old.py:3:" in done.stdout


def test_all_files_means_all_though_something_is_staged(project, pre_commit):
    stage(project, {"shop/tax.py": "RATE = 0.1\n", ".gitignore": ".venv\n"})
    assert pre_commit("run").returncode == 0
    assert "shop/old.py:3:" in pre_commit("run", "--all-files").stdout


def test_a_commit_with_nothing_staged_is_not_blocked(project, hooked_git):
    assert hooked_git("commit", "--amend", "--message", "Reworded") == []
    assert hooked_git("commit", "--allow-empty", "--message", "Empty") == []
    write_project(project, {"shop/tax.py": FAULT + "RATE = 1\n"})
    assert hooked_git("commit", "--amend", "--all", "--no-edit") == ["shop/tax.py"]


def test_a_merge_answers_only_for_what_neither_side_has(project, hooked_git):
    for branch, files in {
        "faulty": {"shop/theirs.py": FAULT},
        "user": {"shop/user.py": "from shop.tax import RATE\n\nprint(RATE)\n"},
    }.items():
        git(project, "switch", "--create", branch, "main")
        commit_all(write_project(project, files))
    git(project, "switch", "main")
    commit_all(write_project(project, {"shop/tax.py": "", "shop/__init__.py": ""}))
    assert hooked_git("merge", "--no-edit", "faulty") == []
    assert hooked_git("merge", "--no-edit", "user") == ["shop/user.py"]


def test_a_push_is_judged_by_its_commits(project, hooked_git, tmp_path_factory):
    remote = tmp_path_factory.mktemp("remote")
    git(remote, "init", "--bare")
    git(project, "remote", "add", "origin", remote)
    write_project(project, {"shop/draft.py": FAULT})
    assert hooked_git("push", "origin", "main") == ["shop/old.py"]
    write_project(project, {"shop/draft.py": None})
    git(project, "branch", "feature")
    git(project, "push", "origin", "main", "feature")
    commit_all(write_project(project, {"shop/new.py": FAULT}))
    git(project, "switch", "feature")
    write_project(project, {"smellscan.toml": "ignore = ['api']"})
    assert hooked_git("push", "origin", "main") == ["shop/new.py"]
    git(project, "push", "origin", "main")
    commit_all(write_project(project, {"smellscan.toml": None}))
    git(project, "merge", "--no-edit", "main")
    write_project(project, {"shop/draft.py": FAULT})
    assert hooked_git("push", "origin", "feature") == []


def test_a_range_of_commits_answers_only_for_itself(project, pre_commit):
    write_project(project, {"shop/new.py": "import json\n\njson.parse('1')\n"})
    commit_all(project)
    done = pre_commit("run", "--from-ref", "HEAD~", "--to-ref", "HEAD")
    assert "shop/new.py:3:" in done.stdout
    assert "shop/old.py" not in done.stdout


def test_fixes_touch_only_what_is_being_committed(project, pre_commit):
    settings = project / ".pre-commit-config.yaml"
    fixing = settings.read_text().replace("id: smellscan", "id: smellscan, args: [--unsafe-fixes]")
    typo = "import json\n\njson.lods('1')\n"
    stage(project, {settings.name: fixing, "shop/new.py": typo})
    write_project(project, {"draft.py": typo})
    done = pre_commit("run")
    assert "fixed 1 finding in 1 file" in done.stdout and "left alone" not in done.stdout
    assert "json.loads" in (project / "shop/new.py").read_text()
    assert (project / "draft.py").read_text() == typo

"""Small projects for tests: writing them, scanning them, and putting them in git."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path
from textwrap import dedent
from zipfile import ZipFile

from smellscan.core.knowledge import Knowledge
from smellscan.engine.cache.entries import cache_folder
from smellscan.engine.request import Request
from smellscan.engine.scanner import Scanner
from smellscan.engine.sources.listing import PYTHON_SUFFIXES, list_files
from smellscan.engine.sources.snapshots import DiskSnapshot
from smellscan.environment.discovery import find_environment
from smellscan.environment.libraries import Libraries
from smellscan.facts.extract import extract
from smellscan.frameworks import FRAMEWORKS
from smellscan.program.program import Program
from smellscan.program.store.project import Project

REPOSITORY = Path(__file__).resolve().parent.parent
# The environment that holds the third-party packages which fixtures and examples import.
LIBRARIES = Path(os.environ.get("SMELLSCAN_TEST_LIBRARIES") or REPOSITORY / ".venv" / "libraries")
OLDER_LIBRARIES = LIBRARIES.with_name("older-libraries")  # Django 4, SQLAlchemy 1, pydantic 1
SMELLSCAN = Path(sysconfig.get_path("scripts"), "smellscan")

_MARK = re.compile(r"#\s*(expect|exempt|preview):\s*([\w-]+(?:\s*,\s*[\w-]+)*)")


def write_project(folder, files):
    """Write `{path: content}`. Text is dedented, bytes go as they are, and None deletes."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_bytes(dedent(content).removeprefix("\n").encode())
    return folder


def make_scanner(folder, select=(), *, python=LIBRARIES, jobs=1, use_cache=True, **settings):
    """A Scanner whose root is `folder`. `settings` override the project's own."""
    overrides = {"select": list(select) or None, "python": python, **settings}
    return Scanner(folder, overrides=overrides, jobs=jobs, use_cache=use_cache)


def scan_project(folder, select=(), *, python=LIBRARIES, settings=None, **request):
    """Scan `folder` in this process. A crash in a rule fails the test."""
    scanner = make_scanner(folder, select, python=python, **(settings or {}))
    result = scanner.scan(Request(**request))
    assert not result.failures, "\n".join(result.failures)
    return result


def scan_change(folder, before, after, select=()):
    """Commit the files `before`, replace them with `after`, and scan the difference."""
    commit_all(write_project(folder, before))
    write_project(folder, dict.fromkeys(before) | after)
    return scan_project(folder, select, diff="HEAD")


def places(result):
    """`(path, line, rule)` for each finding."""
    return [(one.location.path, one.location.line, one.rule) for one in result.findings]


def expected_lines(files, rule, mark="expect"):
    """`(path, line)` wherever a comment says `# MARK: RULE`, alone or in a list."""
    return [(path, number) for path, number, name in _marked(files, mark) if name == rule]


def expected_exemptions(files):
    """`(path, line, reason)` wherever a comment says `# exempt: REASON`, alone or in a list."""
    return _marked(files, "exempt")


def _marked(files, mark):
    return sorted(
        (path, number, name)
        for path, data in files.items()
        for number, line in enumerate(data.splitlines(), 1)
        for kind, names in _MARK.findall(line.decode(errors="replace"))
        if kind == mark
        for name in re.split(r"\s*,\s*", names)
    )


def read_project(path):
    """`{path: bytes}` for a folder, or for one file."""
    if path.is_file():
        return {path.name: path.read_bytes()}
    files = [one for one in path.rglob("*") if one.is_file() and "__pycache__" not in one.parts]
    return {one.relative_to(path).as_posix(): one.read_bytes() for one in sorted(files)}


def run_smellscan(*arguments, cwd=None, input=None, env=None, prefix=()):
    """Run the installed command. `env` adds to the environment; a None there removes."""
    merged = {**os.environ, "SMELLSCAN_TRACEBACK": None, **(env or {})}
    return subprocess.run(
        [*prefix, SMELLSCAN, *map(str, arguments)],
        cwd=cwd,
        input=input or "",
        env={name: str(value) for name, value in merged.items() if value is not None},
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )


def git(folder, *arguments):
    """Run git, and return what it prints."""
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    command = ["git", *identity, "-c", "commit.gpgsign=false", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit_all(folder):
    """Commit everything, in a new repository on `main` if there is none. Returns the commit."""
    if not (folder / ".git").exists():
        git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--no-verify", "--message", "Commit")
    return git(folder, "rev-parse", "HEAD")


def build_program(folder, files=None, *, python=LIBRARIES, deep=False):
    """The Program of a small project, for tests of the resolver and the analyses."""
    snapshot = DiskSnapshot(write_project(folder, files or {}), list_files(folder), {})
    paths = [path for path in snapshot.files() if path.endswith(PYTHON_SUFFIXES)]
    facts = {path: extract(snapshot.read(path))[0] for path in paths}
    libraries = Libraries(find_environment(str(python), folder, os.environ), cache_folder())
    project = Project(snapshot, facts, facts.__contains__)
    return Program(project, libraries, Knowledge({}), FRAMEWORKS, deep=deep)


def make_environment(folder, packages=None):
    """A real, empty virtual environment, with `{path: content}` put in its site-packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    write_project(site_packages(folder), packages or {})
    return folder


def site_packages(environment):
    """Where an environment made by `make_environment` keeps its packages."""
    return Path(sysconfig.get_path("purelib", "venv", vars={"base": str(environment)}))


def install_plugin(folder, source):
    """Pip-install a wheel of one module of rules. Returns the variables that find it."""
    info = "house_rules-1.0.dist-info"
    files = {
        "house_rules.py": dedent(source),
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: house-rules\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[smellscan.rules]\nhouse = house_rules\n",
        f"{info}/RECORD": "",
    }
    wheel = folder / "house_rules-1.0-py3-none-any.whl"
    with ZipFile(wheel, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    options = ["--quiet", "--no-index", "--no-compile", "--target", folder / "installed"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, wheel], check=True)
    return {"PYTHONPATH": str(folder / "installed")}

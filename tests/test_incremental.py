"""Caches never lie: after any series of changes, a cached scan equals a fresh one."""

import ast
import gc
import os
import random
import re
import shutil
import subprocess
import sys

import pytest
from support import (
    LIBRARIES,
    REPOSITORY,
    make_environment,
    make_scanner,
    places,
    read_project,
    run_smellscan,
    scan_project,
    site_packages,
    write_project,
)

from smellscan.engine import incremental, reading, snapshots
from smellscan.engine.request import Request
from smellscan.program.scope import Module

SEEDS = range(int(os.environ.get("SMELLSCAN_TEST_SEEDS", "3")))
FIXTURES = REPOSITORY / "fixtures"
SEVERAL_FILES = [
    case
    for case in sorted(FIXTURES.glob("*/*/*/"))
    if len(list(case.rglob("*.py"))) > 1 and not (case / "after").exists()
]
KIT_RELEASES = [
    "class Client:\n    def get(self, url): ...\ndef connect(host): return Client()\n",
    "class Client:\n    def fetch(self, url): ...\ndef connect(host): return Client()\n",
    "class Client:\n    def get(self, url): ...\ndef connect(*, address): return Client()\n",
    None,
]
KIT_USER = "import kit\n\ndef load():\n    return kit.connect('db').get('/')\n"
SETTINGS = [
    "",
    "preview = true",
    "ignore = ['meta']",
    "exclude = ['*s.py']",
    "[per-path-ignores]\n'm*.py' = ['meta']",
]


class Editor:
    """Changes a project at random, in ways that mostly keep it parsing."""

    def __init__(self, folder, seed):
        self.folder, self.random = folder, random.Random(seed)
        self.original = read_project(folder)

    def step(self):
        """Make one change, and say what it was."""
        files = {p: d.decode("latin-1") for p, d in read_project(self.folder).items() if ".py" in p}
        path = self.random.choice(sorted(files) or ["new.py"])
        edits = [self.rename_word] * 3 + [self.drop_statement] * 3 + [self.restore] * 2
        edits += [self.shift, self.add_parameter, self.suppress, self.move, self.copy, self.damage]
        edits += [self.delete, self.toggle_package, self.ignore, self.declare]
        edit = self.random.choice(edits)
        changes = edit(path, files.get(path, ""))
        for name, text in changes.items():
            if text is not None or (self.folder / name).exists():
                write_project(self.folder, {name: text and text.encode("latin-1")})
        return f"{edit.__name__} {' '.join(changes)}"

    def rename_word(self, path, text):
        words = re.findall(r"(?:def |class |\.|^)([A-Za-z_]\w+)(?=[(:]| =)", text, re.MULTILINE)
        word = self.random.choice(words or ["none"])
        return {path: re.sub(rf"\b{word}\b", word[:-1] + "x", text, count=self.random.randrange(2))}

    def drop_statement(self, path, text):
        try:
            node = self.random.choice(
                [n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.stmt)]
            )
        except (SyntaxError, IndexError):
            return self.restore(path, text)
        lines = text.split("\n")
        first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
        lines[first - 1 : node.end_lineno] = [" " * node.col_offset + "pass"]
        return {path: "\n".join(lines)}

    def restore(self, path, text):
        path = self.random.choice(sorted(self.original))
        return {path: self.original[path].decode("latin-1")}

    def shift(self, path, text):
        return {path: "# moved\n" + text}

    def add_parameter(self, path, text):
        return {path: re.sub(r"(def \w+\([\w, ]+)\)", r"\1, extra)", text)}

    def suppress(self, path, text):
        return {path: text + "\n# smellscan: ignore-file[api, syntax-error]\n"}

    def damage(self, path, text):
        return {path: text + "\ndef half_typed("}

    def move(self, path, text):
        return {path: None, path.replace(".py", "_moved.py"): text}

    def copy(self, path, text):
        return {self.random.choice(["", "tests/", "tools/"]) + os.path.basename(path): text}

    def delete(self, path, text):
        return {path: None}

    def toggle_package(self, path, text):
        marker = os.path.join(os.path.dirname(path), "__init__.py")
        return {marker: None if (self.folder / marker).exists() else ""}

    def ignore(self, path, text):
        return {".gitignore": self.random.choice([None, path])}

    def declare(self, path, text):
        return {"requirements.txt": self.random.choice([None, "kit\n", "requests\nabsent\n"])}


def install_kit(environment, release):
    packages = site_packages(environment)
    for old in packages.glob("kit*"):
        shutil.rmtree(old)
    if KIT_RELEASES[release]:
        info = f"kit-{release}.0.dist-info"
        files = {
            "kit/__init__.py": KIT_RELEASES[release],
            f"{info}/METADATA": f"Name: kit\nVersion: {release}.0\n",
            f"{info}/RECORD": "kit/__init__.py,,\n",
        }
        write_project(packages, files)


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
            return outcome(make_scanner(project, **options).scan())

    return scan


def follow_changes(project, change, steps, fresh, **options):
    """A Scanner that stays alive, and a new one for each step, must agree with a fresh scan."""
    twin = project.with_name("twin") / project.name  # the two must not share a saved state
    twin.mkdir(parents=True)
    alive, history = make_scanner(project, **options), []
    for _ in range(steps):
        shutil.rmtree(twin)
        shutil.copytree(project, twin)
        expected = fresh(project, **options)
        assert outcome(alive.scan()) == expected, history
        assert outcome(make_scanner(twin, **options).scan()) == expected, history
        history.append(change())
    return twin


@pytest.mark.parametrize("seed", SEEDS)
def test_random_changes_to_the_demo_its_settings_and_its_packages(tmp_path, fresh, seed):
    files = read_project(FIXTURES / "demo") | {"shop/remote.py": KIT_USER}
    project, environment = write_project(tmp_path / "demo", files), tmp_path / "env"
    install_kit(make_environment(environment), 0)
    editor = Editor(project, seed)

    def change():
        kind = editor.random.randrange(8)
        if kind == 0:
            install_kit(environment, editor.random.randrange(len(KIT_RELEASES)))
        elif kind == 1:
            write_project(project, {"smellscan.toml": editor.random.choice(SETTINGS)})
        else:
            return editor.step()
        return ("upgrade", "settings")[kind]

    twin = follow_changes(project, change, 15, fresh, python=environment)
    editor.folder = twin
    editor.step()
    command = [twin, "--python", environment, "--format", "json"]
    cached, uncached = run_smellscan(*command), run_smellscan(*command, "--no-cache")
    assert cached.returncode < 2, cached.stderr
    assert (cached.stdout, cached.stderr) == (uncached.stdout, uncached.stderr)


@pytest.mark.parametrize("seed", range(len(SEEDS) * 4))
def test_random_changes_to_the_rules_own_cases(tmp_path, fresh, seed):
    case = random.Random(seed).choice(SEVERAL_FILES or [FIXTURES / "demo"])
    project = write_project(tmp_path / "project", read_project(case))
    follow_changes(project, Editor(project, seed).step, 6, fresh, preview=True)


@pytest.mark.usefixtures("sample_rules")
class TestWhatIsRedone:
    FILES = (("a.py", "from b import x\n"), ("b.py", "x = 1\n"), ("c.py", "print()\n"))
    RULES = ("sample-import", "sample-print")
    CLEAN = (("c.py", 1, "sample-print"),)
    BROKEN = (("a.py", 1, "sample-import"), *CLEAN)

    @pytest.fixture
    def project(self, tmp_path):
        return write_project(tmp_path, dict(self.FILES))

    @pytest.fixture
    def checked(self, monkeypatch):
        from sample_rules import Import

        paths, check = [], Import.check

        def watched(rule, module, program):
            paths.append(module.path)
            return check(rule, module, program)

        monkeypatch.setattr(Import, "check", watched)
        return paths

    def scan(self, project, **options):
        return tuple(places(scan_project(project, self.RULES, **options)))

    def test_an_edit_rechecks_only_the_files_that_consulted_it(self, project, checked):
        assert self.scan(project) == self.CLEAN
        checked.clear()
        assert self.scan(write_project(project, {"b.py": "y = 1\n"})) == self.BROKEN
        assert sorted(checked) == ["a.py", "b.py"]

    @pytest.mark.parametrize("tick", [0, snapshots._CLOCK_TICK_NS], ids=["trusted", "too-recent"])
    def test_an_edit_that_keeps_size_and_time_is_seen(self, project, monkeypatch, tick):
        monkeypatch.setattr(snapshots, "_CLOCK_TICK_NS", tick)
        assert self.scan(project) == self.CLEAN
        status = (project / "b.py").stat()
        write_project(project, {"b.py": "y = 1\n"})
        while not tick and (project / "b.py").stat().st_ctime_ns == status.st_ctime_ns:
            (project / "b.py").touch()
        os.utime(project / "b.py", ns=(status.st_atime_ns, status.st_mtime_ns))
        assert self.scan(project) == self.BROKEN

    def test_facts_outlast_the_settings(self, project, monkeypatch):
        self.scan(project)
        monkeypatch.setattr(reading, "extract", None)
        write_project(project, {"smellscan.toml": "[rules.sample-print]\nfunction = 'show'"})
        assert self.scan(project) == ()

    def test_a_file_edited_since_the_scan_is_not_quoted(self, project, monkeypatch):
        monkeypatch.setattr(snapshots, "_CLOCK_TICK_NS", 0)
        scanner = make_scanner(project, self.RULES)
        scanner.scan()
        result = scanner.scan()
        write_project(project, {"c.py": "# moved\nprint()\n"})
        assert result.source_lines("c.py") == ()
        assert result.source_lines("b.py")[0] == "x = 1"

    def test_unsaved_text_is_checked_first_and_never_saved(self, project, checked):
        scanner, early = make_scanner(project, self.RULES), []
        scanner.scan()
        checked.clear()
        request = Request(
            unsaved={"b.py": "print()\n"},
            first=("b.py",),
            on_first=lambda result: early.append((places(result), list(checked))),
        )
        assert len(scanner.scan(request).findings) == 3
        assert early == [([("b.py", 1, "sample-print")], ["b.py"])]
        assert self.scan(project) == tuple(places(scanner.scan())) == self.CLEAN

    def test_a_long_life_keeps_few_old_modules(self, project, monkeypatch):
        monkeypatch.setattr(incremental, "_UPDATES_PER_PROGRAM", 10)
        scanner = make_scanner(project, preview=True)
        for number in range(60):
            scanner.scan(Request(unsaved={"typed.py": f"def f(a):\n    return a.b + {number}\n"}))
        gc.collect()
        kept = [one for one in gc.get_objects() if type(one) is Module and one.path == "typed.py"]
        assert 1 <= len(kept) <= 11


def test_an_idle_scan_loads_no_rule_and_no_model(tmp_path):
    project = write_project(tmp_path, read_project(FIXTURES / "demo") | {".gitignore": "*.log"})
    program = "import sys, smellscan; smellscan.scan(python=sys.argv[1]); print(*sys.modules)"
    heavy = re.compile(
        r"smellscan\.(rules|analysis|program|facts\.extract)|libcst|astroid|pathspec"
    )
    command = [sys.executable, "-c", program, LIBRARIES]
    first, second = (subprocess.check_output(command, cwd=project, text=True) for _ in range(2))
    assert heavy.search(first)
    assert not heavy.search(second)


@pytest.mark.usefixtures("sample_rules")
@pytest.mark.parametrize("stage", ["reading", "checking"])
def test_a_scanner_survives_an_interrupted_scan(tmp_path, stage):
    def interrupt(current, done, total):
        if current == stage:
            raise KeyboardInterrupt

    files = {"a.py": "from b import x\n", "b.py": "x = 1\n"}
    scanner = make_scanner(write_project(tmp_path, files), ["sample"])
    scanner.scan()
    write_project(tmp_path, {"b.py": "y = 1\n"})
    with pytest.raises(KeyboardInterrupt):
        scanner.scan(Request(progress=interrupt))
    assert places(scanner.scan()) == [("a.py", 1, "sample-import")]

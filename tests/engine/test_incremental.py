"""What a scan redoes after a change, and what it keeps."""

import gc
import os
import re
import subprocess
import sys
from functools import partial

import pytest
from support import (
    LIBRARIES,
    REPOSITORY,
    make_environment,
    make_scanner,
    places,
    read_project,
    scan_project,
    site_packages,
    write_project,
)

from smellscan.core import versions
from smellscan.engine.request import Request
from smellscan.engine.run import reading, runtime
from smellscan.engine.run.checking import Checker
from smellscan.environment import disk
from smellscan.program.program import Program
from smellscan.program.store.module import Module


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

    @pytest.mark.parametrize("tick", [0, versions._CLOCK_TICK_NS], ids=["trusted", "too-recent"])
    def test_an_edit_that_keeps_size_and_time_is_seen(self, project, monkeypatch, tick):
        monkeypatch.setattr(versions, "_CLOCK_TICK_NS", tick)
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
        monkeypatch.setattr(versions, "_CLOCK_TICK_NS", 0)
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

    def test_a_scan_that_stops_after_the_first_files_loses_no_work(self, project):
        scanner = make_scanner(project, self.RULES)
        scanner.scan()
        unsaved = {"b.py": "y = 1\n"}
        with pytest.raises(ZeroDivisionError):
            scanner.scan(Request(unsaved=unsaved, first=("b.py",), on_first=lambda result: 1 / 0))
        assert tuple(places(scanner.scan(Request(unsaved=unsaved)))) == self.BROKEN

    @pytest.mark.parametrize("fate", ["kept", "lost", "of another copy"])
    def test_an_edit_is_saved_as_a_patch(self, project, own_cache, checked, fate):
        self.scan(write_project(project, {"gone.py": "print()\n"}))
        whole = {path: path.read_bytes() for path in (own_cache / "projects").iterdir()}
        (project / "gone.py").unlink()
        assert self.scan(write_project(project, {"b.py": "y = 1\n"})) == self.BROKEN
        (patch,) = (own_cache / "projects").glob("*-patch")
        copy, saved = patch.with_name(patch.name.removesuffix("-patch")), patch.read_bytes()
        assert copy.read_bytes() == whole[copy]
        if fate == "lost":
            patch.unlink()
        elif fate == "of another copy":
            copy.unlink()
            self.scan(write_project(project, {"a.py": ""}))
            patch.write_bytes(saved)
            write_project(project, dict(self.FILES[:1]))
        checked.clear()
        assert self.scan(project) == self.BROKEN
        assert bool(checked) == (fate != "kept")

    def test_a_replaced_model_is_freed_before_the_next_grows(self, tmp_path, monkeypatch):
        def count_models(result):
            models = (one for one in gc.get_objects() if type(one) is Program)
            counts.append(sum(one.project.snapshot.root == scanner.root for one in models))

        monkeypatch.setattr(runtime, "_ANSWERS_WORTH_COLLECTING", 0)
        python = make_environment(tmp_path / "env", {"lib.py": "size = 1\n"})
        project = write_project(tmp_path / "p", {"a.py": "import lib\nprint(lib.size)\n"})
        scanner, counts = make_scanner(project, python=python), []
        scanner.scan()
        write_project(site_packages(python), {"lib.py": "size = 22\n"})
        gc.collect()
        scanner.scan(Request(first=("a.py",), on_first=count_models))
        assert counts == [1]

    def test_a_long_life_keeps_few_old_modules(self, project):
        def edit(number):
            text = f"class A:\n    b = {number}\ndef f(a: A):\n    return a.b + A().c\n"
            scanner.scan(Request(unsaved={"typed.py": text}))
            gc.collect()
            return sum(
                isinstance(one, Module) and one.path == "typed.py" for one in gc.get_objects()
            )

        scanner = make_scanner(project, preview=True)
        counts = [edit(number) for number in range(6)]
        assert 1 <= counts[-1] <= counts[0] + 1


@pytest.mark.parametrize("is_kept", [False, True], ids=["new-process", "same-scanner"])
class TestInstalledFiles:
    """Their times are trusted at once here, as they are two seconds after an install."""

    @pytest.fixture
    def site(self, tmp_path, monkeypatch):
        monkeypatch.setattr(versions, "_CLOCK_TICK_NS", 0)
        files = {"lib/__init__.py": "size = 1\n", "lib.pth": "# nothing\n"}
        return site_packages(make_environment(tmp_path / "env", files))

    @pytest.fixture
    def scan(self, tmp_path, site, monkeypatch, is_kept):
        """Gives the findings, and whether any check was made."""
        project = write_project(tmp_path / "p", {"a.py": "import lib\nprint(lib.size)\n"})
        make = partial(make_scanner, project, ["unknown-member"], python=tmp_path / "env")
        kept, checks, check = make(), [], Checker._check

        def counted(*args, **options):
            checks.append(args)
            return check(*args, **options)

        def scan():
            checks.clear()
            return places((kept if is_kept else make()).scan()), bool(checks)

        monkeypatch.setattr(Checker, "_check", counted)
        assert scan() == ([], True)
        return scan

    @staticmethod
    def link(file, folder):
        before, link = file.stat().st_ctime_ns, folder / file.name
        while file.stat().st_ctime_ns == before:
            link.unlink(missing_ok=True)
            os.link(file, link)
        return link

    def test_a_hard_link_costs_one_reading_and_no_check(self, site, scan, tmp_path, monkeypatch):
        file = site / "lib/__init__.py"
        self.link(file, tmp_path)
        self.link(site / "lib.pth", tmp_path)
        read, read_bytes = [], disk.read_bytes
        monkeypatch.setattr(disk, "read_bytes", lambda at: read.append(str(at)) or read_bytes(at))
        assert scan() == ([], False)
        assert str(file) in read
        read.clear()
        assert scan() == ([], False)
        assert str(file) not in read

    def test_an_edit_through_a_link_that_keeps_size_and_time_is_seen(self, site, scan, tmp_path):
        status = (site / "lib/__init__.py").stat()
        link = self.link(site / "lib/__init__.py", tmp_path)
        link.write_text("mass = 1\n")
        os.utime(link, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert scan() == ([("a.py", 2, "unknown-member")], True)

    def test_bytecode_is_no_change_but_a_module_is(self, site, scan):
        write_project(site, {"lib/__pycache__/__init__.pyc": ""})
        assert scan() == ([], False)
        write_project(site, {"lib/__init__.pyi": "size: int\n"})
        assert scan() == ([], True)


def test_an_idle_scan_loads_no_rule_and_no_model(tmp_path):
    project = write_project(
        tmp_path, read_project(REPOSITORY / "fixtures/demo") | {".gitignore": "*.log"}
    )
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

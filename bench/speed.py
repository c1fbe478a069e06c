"""Speed and memory on one release, as it grows, and beside other tools."""

import ast
import random
import re
import shutil
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from bench.corpus import RELEASES, TOOLS, Corpus, Project
from bench.edit_latency import edit_latency, edit_memory
from bench.measuring import floor_seconds, peak_megabytes, wall_seconds
from bench.scanning import Tool
from bench.sources import copy_source, installed_packages, new_project
from bench.tables import print_table

_MILLION = 1_000_000
_MOST_LONG_RUNS = 3


@dataclass(frozen=True)
class Speed:
    """The measurements. Each works on copies in `scratch`."""

    corpus: Corpus
    project: Project
    scratch: Path
    runs: int

    @property
    def tool(self) -> Tool:
        """smellscan, with a cache that the measurements may empty."""
        return Tool(self.scratch / "cache")

    def scenarios(self) -> None:
        """A scan with the default rules and report, in each state of the caches."""
        project = replace(self.project, folder=self.scratch / "edited")
        shutil.copytree(self.project.folder, project.folder)
        self.tool.scan_or_fail(project)  # compiles smellscan's own bytecode
        chance = random.Random(0)
        preparations: dict[str, Callable[[], object]] = {
            "Both caches empty": self._empty_caches,
            "Only the library cache filled": self._empty_project_cache,
            "One file edited": lambda: _edit_one_file(project.folder, chance),
            "Nothing changed": lambda: None,
        }
        # Round by round, so that a change in the machine's speed meets the floor and every scan.
        floors = []
        times: dict[str, list[float]] = {name: [] for name in preparations}
        for _ in range(self.runs):
            for name, prepare in preparations.items():
                floors.append(floor_seconds(project.folder, runs=1))
                times[name].append(self._time(project, prepare))
        floor = statistics.median(floors)
        rows = []
        for name, prepare in preparations.items():
            median = statistics.median(times[name])
            peak = self._peak(project, prepare)
            rows.append([name, median / floor, median, _spread(times[name]), peak])
        print(f"{self.project.folder.name}, medians of {self.runs}")
        print(f"The floor is {floor:.2f} s ({_spread(floors)}).\n")
        print_table(["Scan", "Floors", "Seconds", "Range", "Peak MB"], rows)

    def scaling(self) -> None:
        """More code. The library cache is full, or its fixed cost would flatter the ratio."""
        projects = {
            self.project.folder.name: self.project,
            "Ten renamed copies of it": self._copies(10),
            "A million lines of distinct code": self._million_lines(),
        }
        peaks = {name: self._peak(one, self._empty_caches) for name, one in projects.items()}
        lines = {name: self.tool.scan_or_fail(one).lines for name, one in projects.items()}
        times: dict[str, list[float]] = {name: [] for name in projects}
        for _ in range(min(self.runs, _MOST_LONG_RUNS)):
            for name, project in projects.items():
                times[name].append(self._time(project, self._empty_project_cache))
        medians = {name: statistics.median(seconds) for name, seconds in times.items()}
        first = medians[self.project.folder.name]
        rows = [
            [name, lines[name], median, median / first, peaks[name]]
            for name, median in medians.items()
        ]
        print_table(["Code", "Lines", "Seconds", "Times the first", "Peak MB, cold"], rows)

    def peers(self) -> None:
        """Other checkers on the same code and environment, one run each."""
        folder = self.scratch / "peers"
        shutil.copytree(self.project.folder, folder)
        python = str(self.project.environment / "bin" / "python")
        packages = [package.name for package in _packages(folder)]
        site = next(self.project.environment.glob("lib/python*/site-packages"))
        see_packages = f"--init-hook=import sys; sys.path.append({str(site)!r})"
        arguments = {
            "ty": ["check", "--python", python],
            "pyscn": ["check"],
            "pyright": ["--pythonpath", python],
            "pylint": ["-j2", "--disable=C", "--persistent=n", "--exit-zero", see_packages],
        }
        floor = floor_seconds(folder, self.runs)
        rows = []
        for name, words in arguments.items():
            program = str(self.corpus.tool(name))
            wall_seconds([program, "--version"])  # a first start may unpack or compile
            seconds = wall_seconds([program, *words, *packages], folder=folder)
            rows.append([f"{name} {TOOLS[name]}", seconds / floor, seconds])
        print_table(["Tool", "Floors", "Seconds"], rows)

    def editor(self) -> None:
        """From an edit to its diagnostics, through the language server."""
        edit_latency(self.project, self.scratch / "editor")

    def editor_memory(self) -> None:
        """What the language server holds over a thousand edits."""
        edit_memory(self.project, self.scratch / "editor-memory")

    def _time(self, project: Project, prepare: Callable[[], object]) -> float:
        prepare()
        return wall_seconds(self.tool.command(project), self.tool.variables())

    def _peak(self, project: Project, prepare: Callable[[], object]) -> int:
        prepare()
        return round(peak_megabytes(self.tool.command(project), self.tool.variables()))

    def _empty_caches(self) -> None:
        shutil.rmtree(self.tool.cache, ignore_errors=True)

    def _empty_project_cache(self) -> None:
        shutil.rmtree(self.tool.cache / "projects")

    def _copies(self, count: int) -> Project:
        folder = new_project(self.scratch / "copies")
        shutil.copy(self.project.folder / "requirements.txt", folder)
        for package in _packages(self.project.folder):
            for number in range(count):
                copy = shutil.copytree(package, folder / f"{package.name}_{number}")
                own_name = re.compile(rb"\b%s\b" % package.name.encode())
                for file in copy.rglob("*.py"):
                    file.write_bytes(own_name.sub(copy.name.encode(), file.read_bytes()))
        return replace(self.project, folder=folder)

    def _million_lines(self) -> Project:
        """The corpus in one project, topped up with installed packages."""
        folder = new_project(self.scratch / "million")
        releases = [self.corpus.project(release).folder for release in RELEASES.values()]
        packages = [package for release in releases for package in _packages(release)]
        lines = 0
        for package in [*packages, *installed_packages(self.corpus.libraries)]:
            if lines < _MILLION and not (folder / package.name).exists():
                lines += copy_source(package, folder / package.name)
        return Project(folder, self.corpus.libraries)


def _spread(seconds: list[float]) -> str:
    return f"{min(seconds):.2f} to {max(seconds):.2f}"


def _packages(folder: Path) -> list[Path]:
    return sorted(file.parent for file in folder.glob("*/__init__.py"))


def _edit_one_file(folder: Path, chance: random.Random) -> None:
    """Add a statement to a file's first function, which also moves all that follows it."""
    files = sorted(folder.rglob("*.py"))
    for file in chance.sample(files, len(files)):
        source = file.read_bytes()
        functions = [node for node in ast.walk(ast.parse(source)) if type(node) is ast.FunctionDef]
        last = min(functions, key=lambda node: node.lineno).body[-1] if functions else None
        if isinstance(last, ast.Return):
            lines = source.splitlines(keepends=True)
            if (indent := lines[last.lineno - 1][: last.col_offset]).isspace():
                lines.insert(last.lineno - 1, indent + b"print(%d)\n" % chance.getrandbits(32))
                file.write_bytes(b"".join(lines))
                return
    raise LookupError(f"{folder} has no function to edit")

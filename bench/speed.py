"""Speed and memory on one release, as it grows, and beside other tools."""

import ast
import random
import re
import shutil
import statistics
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, cycle
from pathlib import Path

from bench.corpus import RELEASES, TOOLS, Corpus, Project
from bench.edit_latency import edit_latency, edit_memory
from bench.field_tables import Revision
from bench.measuring import floor_seconds, peak_megabytes, wall_seconds
from bench.repositories import Field
from bench.scanning import Tool
from bench.sources import copy_source, installed_packages, new_project
from bench.tables import print_table

_MILLION = 1_000_000
_MOST_LONG_RUNS = 3
_QUICK_PEERS = ("ty", "pyrefly")
SALESAGENT = Revision("adcontextprotocol/salesagent", "92301f88914edbd5e18eb414aff605584a19cec2")
_MUCH_IMPORTED = "src/core/schemas.py"
# They differ, since a name that is new to a file makes more stale than one that it has.
_ADDED_FUNCTIONS = (
    """(product: Product, limit: int = 3) -> str:
    return " ".join(product.name.split()[:limit])""",
    """(packages: list[Package]) -> float:
    total = 0.0
    for package in packages:
        if package.budget is not None:
            total += package.budget
    return round(total, 2)""",
    """(value):
    return bool(value and str(value).strip())""",
    """(start: datetime, end: datetime) -> int:
    if end < start:
        raise ValueError(f"{end} is before {start}")
    return (end - start).days""",
    """(data: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if value is not None}""",
)


@dataclass(frozen=True)
class Speed:
    """The measurements. Each works on copies in `scratch`."""

    corpus: Corpus
    project: Project
    scratch: Path
    runs: int
    field: Field | None = None  # with a clone of SALESAGENT

    @property
    def tool(self) -> Tool:
        """smellscan, with a cache that the measurements may empty."""
        return Tool(self.scratch / "cache")

    def scenarios(self) -> None:
        """A scan with the default rules and report in each state of the caches, beside peers."""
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
        self._table(self.project.folder.name, project, preparations)
        if self.field:
            self._after_an_agents_edit(self.field)
        else:
            print(f"{SALESAGENT.repo} is left out: it needs --clones.\n")

    def _after_an_agents_edit(self, field: Field) -> None:
        with field.checkout(SALESAGENT) as original:
            project = replace(original, folder=self.scratch / "salesagent")
            shutil.copytree(original.folder, project.folder)
        git = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
        commit = ["-c", "commit.gpgsign=false", "commit", "--no-verify", "--message", "Start"]
        for arguments in (["init"], ["add", "--all"], commit):
            subprocess.run([*git, *arguments], cwd=project.folder, check=True, capture_output=True)
        options = ["--diff", "HEAD"]
        self.tool.scan_or_fail(project, options)
        numbers, functions = count(), cycle(_ADDED_FUNCTIONS)

        def add_function() -> None:
            with (project.folder / _MUCH_IMPORTED).open("a", encoding="utf-8") as file:
                file.write(f"\n\ndef added_{next(numbers)}{next(functions)}\n")

        name = f"`--diff HEAD`, a function added to {_MUCH_IMPORTED}"
        self._table(SALESAGENT.repo, project, {name: add_function}, options)

    def _table(
        self,
        title: str,
        project: Project,
        preparations: Mapping[str, Callable[[], object]],
        options: Sequence[str] = (),
    ) -> None:
        peers = {f"{name} {TOOLS[name]}": self._peer(name, project) for name in _QUICK_PEERS}
        # Round by round, so that a change in the machine's speed meets the floor and every scan.
        floors = []
        times: dict[str, list[float]] = {name: [] for name in (*preparations, *peers)}
        for _ in range(self.runs):
            for name, prepare in preparations.items():
                floors.append(floor_seconds(project.folder, runs=1))
                times[name].append(self._time(project, prepare, options))
            for name, command in peers.items():
                times[name].append(wall_seconds(command, folder=project.folder))
        floor = statistics.median(floors)
        rows = []
        for name, seconds in times.items():
            median = statistics.median(seconds)
            if name in peers:
                peak = round(peak_megabytes(peers[name], folder=project.folder))
            else:
                peak = self._peak(project, preparations[name], options)
            rows.append([name, median / floor, median, _spread(seconds), peak])
        print(f"{title}, medians of {self.runs}")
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
        packages = [package.name for package in _packages(folder)]
        floor = floor_seconds(folder, self.runs)
        rows = []
        for name in (*_QUICK_PEERS, "pyscn", "pyright", "pylint"):
            seconds = wall_seconds([*self._peer(name, self.project), *packages], folder=folder)
            rows.append([f"{name} {TOOLS[name]}", seconds / floor, seconds])
        print_table(["Tool", "Floors", "Seconds"], rows)

    def editor(self) -> None:
        """From an edit to its diagnostics, through the language server."""
        edit_latency(self.project, self.scratch / "editor")

    def editor_memory(self) -> None:
        """What the language server holds over a thousand edits."""
        edit_memory(self.project, self.scratch / "editor-memory")

    def _peer(self, name: str, project: Project) -> list[str]:
        """The command by which another tool checks the folder that it is run in."""
        python = str(project.environment / "bin" / "python")
        site = next(project.environment.glob("lib/python*/site-packages"))
        see_packages = f"--init-hook=import sys; sys.path.append({str(site)!r})"
        arguments = {
            "ty": ["check", "--python", python],
            # Without a configuration it would run only its basic checks.
            "pyrefly": ["check", "--preset", "default", "--python-interpreter-path", python],
            "pyscn": ["check"],
            "pyright": ["--pythonpath", python],
            "pylint": ["-j2", "--disable=C", "--persistent=n", "--exit-zero", see_packages],
        }
        program = str(self.corpus.tool(name))
        wall_seconds([program, "--version"])  # a first start may unpack or compile
        return [program, *arguments[name]]

    def _time(
        self, project: Project, prepare: Callable[[], object], options: Sequence[str] = ()
    ) -> float:
        prepare()
        return wall_seconds(self.tool.command(project, options), self.tool.variables())

    def _peak(
        self, project: Project, prepare: Callable[[], object], options: Sequence[str] = ()
    ) -> int:
        prepare()
        return round(peak_megabytes(self.tool.command(project, options), self.tool.variables()))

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

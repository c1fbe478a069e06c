"""Breaks calls at random in real code, and counts the share that each checker notices."""

import ast
import json
import random
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.corpus import Corpus, Project, Release
from bench.scanning import Tool
from bench.speed import PEERS
from bench.tables import print_table

Line = tuple[str, int]
Checker = Callable[[Project], Counter[Line]]
RENAMED, KEYWORD = "Member renamed", "Keyword added"
_PER_KIND = 100


@dataclass(frozen=True)
class Fault:
    """Text inserted at one place."""

    kind: str
    path: str
    line: int
    offset: int  # in bytes
    text: bytes
    lines: range  # where a report counts


def measure_recall(
    corpus: Corpus, releases: Sequence[Release], scratch: Path, seed: int = 0
) -> None:
    """Print the share of planted faults caught, and the reports on the unbroken code."""
    tools = corpus.environment("peers", [f"{name}=={at}" for name, at in PEERS.items()]) / "bin"
    own = Tool(scratch / "cache")
    checkers: dict[str, Checker] = {
        "smellscan": lambda project: _smellscan(own, project),
        f"ty {PEERS['ty']}": lambda project: _ty(tools, project),
        f"pyright {PEERS['pyright']}": lambda project: _pyright(tools, project),
    }
    planted: Counter[str] = Counter()
    caught: Counter[tuple[str, str]] = Counter()
    for release in releases:
        original = corpus.project(release)
        project = Project(scratch / release.name, original.environment)
        shutil.copytree(original.folder, project.folder)
        before = {name: check(project) for name, check in checkers.items()}
        faults = _plant(project.folder, random.Random(seed))
        planted.update(fault.kind for fault in faults)
        for name, check in checkers.items():
            new = check(project) - before[name]
            caught[name, "noise"] += before[name].total()
            for fault in faults:
                caught[name, fault.kind] += any(new[fault.path, line] for line in fault.lines)
    kinds = RENAMED, KEYWORD
    print_table(
        ["Tool", *(f"{kind} ({planted[kind]})" for kind in kinds), "Errors on the unbroken code"],
        [
            [name, *(f"{caught[name, k] / planted[k]:.0%}" for k in kinds), caught[name, "noise"]]
            for name in checkers
        ],
    )


def _plant(folder: Path, chance: random.Random) -> list[Fault]:
    """At most one fault to a function, so that none hides another."""
    choices = [
        chance.choice(faults)
        for file in sorted(folder.rglob("*.py"))
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
        and (faults := list(_faults(file.relative_to(folder).as_posix(), node)))
    ]
    choices = list({(one.path, one.line): one for one in choices}.values())
    chosen = []
    for kind in (RENAMED, KEYWORD):
        pool = [one for one in choices if one.kind == kind]
        chosen += chance.sample(pool, min(_PER_KIND, len(pool)))
    for fault in chosen:
        file = folder / fault.path
        lines = file.read_bytes().splitlines(keepends=True)
        line = lines[fault.line - 1]
        lines[fault.line - 1] = line[: fault.offset] + fault.text + line[fault.offset :]
        file.write_bytes(b"".join(lines))
    return chosen


def _faults(path: str, function: ast.AST) -> Iterator[Fault]:
    # Before Python 3.12, positions inside an f-string are not reliable.
    quoted = {
        id(inner)
        for one in ast.walk(function)
        if isinstance(one, ast.JoinedStr)
        for inner in ast.walk(one)
    }
    for call in ast.walk(function):
        if not isinstance(call, ast.Call) or id(call) in quoted:
            continue
        lines = range(call.lineno, (call.end_lineno or 0) + 1)
        if isinstance(call.func, ast.Attribute) and not call.func.attr.startswith("__"):
            end = call.func.end_lineno or 0, call.func.end_col_offset or 0
            yield Fault(RENAMED, path, *end, b"_now", lines)
        if call.keywords:
            first = call.keywords[0]
            is_last = all(
                (one.lineno, one.col_offset) < (first.lineno, first.col_offset) for one in call.args
            )
            if is_last:
                yield Fault(KEYWORD, path, first.lineno, first.col_offset, b"invented=1, ", lines)
        elif not call.args:
            end = call.end_lineno or 0, (call.end_col_offset or 0) - 1
            yield Fault(KEYWORD, path, *end, b"invented=1", lines)


def _smellscan(tool: Tool, project: Project) -> Counter[Line]:
    findings = tool.scan_or_fail(project, ["--select", "unknown-member,bad-call"]).findings
    return Counter((one.location.path, one.location.line) for one in findings)


def _ty(tools: Path, project: Project) -> Counter[Line]:
    arguments = ["check", "--python", str(project.environment), "--output-format", "concise"]
    found = re.findall(
        r"^(\S+):(\d+):\d+: error\[([\w-]+)", _run(tools / "ty", arguments, project), re.M
    )
    return Counter((path, int(line)) for path, line, rule in found if rule != "unresolved-import")


def _pyright(tools: Path, project: Project) -> Counter[Line]:
    arguments = ["--pythonpath", str(project.environment / "bin" / "python"), "--outputjson"]
    output = _run(tools / "pyright", arguments, project)
    return Counter(
        (
            Path(one["file"]).relative_to(project.folder).as_posix(),
            one["range"]["start"]["line"] + 1,
        )
        for one in json.loads(output[output.index("{") :])["generalDiagnostics"]
        if one["severity"] == "error" and one.get("rule") != "reportMissingImports"
    )


def _run(program: Path, arguments: list[str], project: Project) -> str:
    command = [str(program), *arguments]
    return subprocess.run(command, cwd=project.folder, capture_output=True, text=True).stdout

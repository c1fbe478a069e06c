"""Breaks calls at random in real code, and counts the share that each checker notices."""

import ast
import random
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path

from bench.corpus import TOOLS, Corpus, Project, Release
from bench.peers import Error, pyright_errors, remembered, ty_errors
from bench.scanning import Tool
from bench.tables import print_table

Line = tuple[str, int]
Checker = Callable[[Project], Counter[Line]]
PUBLIC, PRIVATE, KEYWORD = "Public member renamed", "Private member renamed", "Keyword added"
PEERS: dict[str, Callable[[Corpus, Project], list[Error]]] = {
    "ty": ty_errors,
    "pyright": pyright_errors,
}
_COLUMNS = {
    PUBLIC: [PUBLIC],
    PRIVATE: [PRIVATE],
    "Either": [PUBLIC, PRIVATE],
    KEYWORD: [KEYWORD],
}
_MISSING_IMPORT = ("unresolved-import", "reportMissingImports")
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
    corpus: Corpus, releases: Sequence[Release], peers: Sequence[str], scratch: Path, seed: int
) -> None:
    """Print the share of planted faults caught, and the reports on the unbroken code."""
    checkers: dict[str, Checker] = {"smellscan": partial(_smellscan, Tool(scratch / "cache"))}
    checkers |= {f"{name} {TOOLS[name]}": partial(_peer, corpus, name) for name in peers}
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
    sizes = {title: sum(planted[kind] for kind in kinds) for title, kinds in _COLUMNS.items()}
    rows = []
    for name in checkers:
        hits = {title: sum(caught[name, kind] for kind in _COLUMNS[title]) for title in sizes}
        shares = [f"{hits[title] / size:.0%}" if size else "" for title, size in sizes.items()]
        rows.append([name, *shares, caught[name, "noise"]])
    titles = [f"{title} ({size})" for title, size in sizes.items()]
    print_table(["Tool", *titles, "Errors on the unbroken code"], rows)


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
    for kind in (PUBLIC, KEYWORD, PRIVATE):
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
        if isinstance(call.func, ast.Attribute) and not call.func.attr.endswith("__"):
            end = call.func.end_lineno or 0, call.func.end_col_offset or 0
            kind = PRIVATE if call.func.attr.startswith("_") else PUBLIC
            yield Fault(kind, path, *end, b"_now", lines)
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
    places = (found.location for found in findings if found.rule != "unchecked-code")
    return Counter((place.path, place.line) for place in places)


def _peer(corpus: Corpus, name: str, project: Project) -> Counter[Line]:
    code = {
        file.relative_to(project.folder).as_posix(): sha256(file.read_bytes()).hexdigest()
        for file in sorted(project.folder.rglob("*"))
        if file.is_file()
    }
    errors = remembered(
        corpus, name, code, project.environment, lambda: PEERS[name](corpus, project)
    )
    return Counter(
        (error.path, error.line) for error in errors if error.rule not in _MISSING_IMPORT
    )

"""Renames a field, method, route or template where it is defined, and counts the uses reported."""

import ast
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import click

from bench.corpus import Project
from bench.field_tables import Rename, Revision
from bench.repositories import Field
from bench.scanning import Found, Tool
from bench.tables import print_table

_RULES = ("--select", "unknown-member,bad-call,unknown-field,unknown-route,unknown-template")
_SUFFIX = "_v2"
_TEMPLATES = (".html", ".txt", ".xml", ".j2", ".jinja", ".json")
_NOT_SHIPPED = re.compile(r"(^|/)(tests?|migrations|alembic|docs|conftest\.py|test_\w*\.py)(/|$)")
_COMMENT = re.compile(r"\{#.*?#\}|\{% comment\b.*?endcomment %\}", re.DOTALL)
_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
# The calls in which a string names a field. Elsewhere it is as likely a key of some JSON.
_NAMING_FIELDS = frozenset({
    "F", "Avg", "Count", "Max", "Min", "Sum", "OuterRef", "Prefetch", "bulk_update", "defer",
    "distinct", "earliest", "latest", "only", "order_by", "prefetch_related", "save",
    "select_related", "values", "values_list",
})  # fmt: skip


class Use(NamedTuple):
    """A line that uses a name. A keyword may be reported where its call starts."""

    path: str
    line: int
    name: str
    call_line: int

    def is_reported_by(self, found: Found) -> bool:
        """Whether a finding is here, and names it."""
        at = found.location
        is_here = at.path == self.path and at.line in (self.line, self.call_line)
        return is_here and self.name in found.message


def measure_renames(field: Field, tool: Tool, rows: Sequence[Rename], scratch: Path) -> None:
    """Print each use that is missed, and the totals. The renames of one kind share a scan."""
    table = []
    for revision in dict.fromkeys(row.revision for row in rows):
        own = [row for row in rows if row.revision == revision]
        project = _copy(field, revision, scratch / "application")
        known = _reported(tool, project)
        for kind in dict.fromkeys(row.kind for row in own):
            chosen = [row for row in own if row.kind == kind]
            uses = uses_of(project.folder, chosen)
            for row in chosen:
                plant(project.folder, row)
            found = _reported(tool, project) - known
            _copy(field, revision, project.folder)
            missed = [use for use in uses if not any(map(use.is_reported_by, found))]
            for use in missed:
                print(f"missed: {revision.repo} {use.path}:{use.line} {kind} {use.name}")
            table.append([f"{revision.repo}, {kind}", *_shares(uses, missed)])
    print()
    print_table(["Renamed", "Uses reported in Python", "In templates"], table)


def plant(folder: Path, row: Rename) -> None:
    """Rename a definition, and none of its uses."""
    file = folder / row.file
    if not file.is_file():
        raise click.ClickException(f"{row.repo} has no file {row.file}")
    if row.kind == "template":
        file.rename(file.with_stem(file.stem + _SUFFIX))
        return
    word = re.split("[.:]", row.name)[-1]  # without a blueprint or a namespace
    lines = file.read_text(encoding="utf-8").split("\n")
    old = "".join(lines[row.line - 1 : row.line])
    # A route's path may hold its name too, and comes before it.
    places = list(re.finditer(rf"(?<![\w-]){re.escape(word)}(?![\w-])", old))
    if not places:
        raise click.ClickException(f"{row.repo} {row.file}:{row.line} does not define `{word}`")
    end = places[-1 if row.kind == "route" else 0].end()
    lines[row.line - 1] = old[:end] + _SUFFIX + old[end:]
    file.write_text("\n".join(lines), encoding="utf-8")


def uses_of(folder: Path, rows: Sequence[Rename]) -> list[Use]:
    """The lines of shipped code and templates that use each name. Only their text is read."""
    members = {row.name for row in rows if row.kind in ("field", "method")}
    quoted = {row.name for row in rows} - members
    definitions = {(row.file, row.line, row.name) for row in rows}
    moved = {row.file for row in rows if row.kind == "template"}  # nothing loads these any more
    found = {
        (path, line, name): Use(path, line, name, call_line)
        for path, text in shipped_files(folder)
        if path not in moved and any(name in text for name in members | quoted)
        for line, call_line, name, is_member in mentions(path, text)
        if name in (members if is_member else quoted)
    }
    return sorted(found[key] for key in found.keys() - definitions)


def shipped_files(folder: Path) -> Iterator[tuple[str, str]]:
    """The path and text of each module and template, but for tests and migrations."""
    for file in sorted(folder.rglob("*")):
        path = PurePosixPath(file.relative_to(folder))
        is_template = path.suffix in _TEMPLATES and "templates" in path.parts
        if (is_template or path.suffix == ".py") and not _NOT_SHIPPED.search(str(path)):
            yield str(path), file.read_text(encoding="utf-8", errors="replace")


def mentions(path: str, text: str) -> Iterator[tuple[int, int, str, bool]]:
    """Each name after its line and its call's, and whether it stands as a member or as a string."""
    if path.endswith(".py"):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.lineno, node.lineno, node.value, False
            for line, lookup in _members(node):
                start = (node.func.end_lineno or line) if isinstance(node, ast.Call) else line
                yield from ((line, start, part, True) for part in lookup.lstrip("-").split("__"))
        return
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    for tag in _TAG.finditer(text):
        for word in re.finditer(r"""\.(\w+)|"([^"]*)"|'([^']*)'""", tag[0]):
            line = text.count("\n", 0, tag.start() + word.start()) + 1
            yield line, line, word[1] or word[2] or word[3] or "", bool(word[1])


def _members(node: ast.AST) -> Iterator[tuple[int, str]]:
    listed: list[ast.expr] = []
    if isinstance(node, ast.Attribute):
        yield node.end_lineno or node.lineno, node.attr
    elif isinstance(node, ast.Call):
        yield from ((keyword.lineno, keyword.arg) for keyword in node.keywords if keyword.arg)
        if ast.unparse(node.func).split(".")[-1] in _NAMING_FIELDS:
            listed = [*node.args, *(keyword.value for keyword in node.keywords)]
    elif isinstance(node, ast.ClassDef):  # as `list_display` or `Meta.fields`
        values = (each.value for each in node.body if isinstance(each, ast.Assign))
        listed = [value for value in values if not isinstance(value, ast.Constant)]
    for each in listed:
        if isinstance(each, (ast.List, ast.Tuple)):
            listed += each.elts
        elif isinstance(each, ast.Constant) and isinstance(each.value, str):
            yield each.lineno, each.value


def _copy(field: Field, revision: Revision, folder: Path) -> Project:
    """A copy to plant in. The checkout is shared with other runs."""
    shutil.rmtree(folder, ignore_errors=True)
    with field.checkout(revision) as project:
        shutil.copytree(project.folder, folder)
    return Project(folder, project.environment)


def _reported(tool: Tool, project: Project) -> set[Found]:
    return {found for found in tool.scan_or_fail(project, _RULES).findings if found.level != "note"}


def _shares(uses: Sequence[Use], missed: Sequence[Use]) -> list[str]:
    total, lost = (Counter(use.path.endswith(".py") for use in some) for some in (uses, missed))
    return [f"{total[python] - lost[python]} of {total[python]}" for python in (True, False)]

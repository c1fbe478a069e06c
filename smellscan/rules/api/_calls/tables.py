"""Whether a named constant or look-up table keeps the content that it is written with."""

import re
from collections.abc import Iterator, Sequence

from smellscan.absence.library_search import package_of
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_READERS = (
    "list|sorted|set|frozenset|tuple|len|join|dict|repr|str|format|map|enumerate|check_in_list"
)


@query(on_cycle=False)
def is_never_changed(program: Program, scope: Scope, name: str) -> bool:
    """Whether nothing adds to it or hands it on. Library functions are searched as text."""
    word = rf"\b{re.escape(name)}\b"
    changes = re.compile(
        rf"{word}(?:\[.*\]\s*(?::[^=]*)?=(?!=)|\.(?:update|add|append|extend|insert|setdefault)\b|\s*[|+]=)"
        rf"|\.{word}\s*=(?!=)|\bglobal .*{word}|[\"']{word}[\"']\s*,.*\)"
    )
    handed_on = re.compile(rf"(?:\w\(|\w\(.*,|=|\breturn)\s*(?:\w+\.)*{word}\s*(?:[,)]|$)")
    reading = re.compile(rf"(?:{_READERS})\((?:\w+\.)*{word}|^\s*(?:raise|f?[\"']|#)|\bimport\b")
    for lines in _texts(program, scope, name):
        for line in lines:
            if name in line and (
                changes.search(line) or (handed_on.search(line) and not reading.search(line))
            ):
                return False
    return True


def _texts(program: Program, scope: Scope, name: str) -> Iterator[Sequence[str]]:
    module = scope.module
    if scope.kind == "function":
        yield module.lines[scope.header.line - 1 : scope.header.end_line]
        return
    yield module.lines
    for kind in ("use:", "store:", "text:"):
        for path in program.project.paths_with(kind + name):
            if user := program.project.module(path):
                yield user.lines
    if not module.in_project and not name.startswith("_"):
        for other in program.libraries.modules_naming(package_of(scope), name):
            found = program.libraries.find(other)
            if found and found.source:
                yield program.libraries.lines(found.source)

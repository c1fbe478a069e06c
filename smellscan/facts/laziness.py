"""Lazy imports: where Python refuses the keyword, and which imports `__lazy_modules__` defers."""

from collections.abc import Iterator

from smellscan.facts import values as v
from smellscan.facts.model import Body, Problem, Statement
from smellscan.facts.values import NONE, Id

_LIST = "__lazy_modules__"


def misplaced_lazy_import(bodies: list[Body]) -> Problem | None:
    """The complaint of the compiler of 3.15, which may not be at hand."""
    kinds = {header.scope: header.kind for body in bodies for header in body.definitions}
    problems = []
    for number, body in enumerate(bodies):
        if not any(getattr(body.values[at], "lazy", "") for at in body.imports):
            continue
        for statement, imported in _imports(body):
            is_tried = _is_in_try(body, statement)
            if imported.lazy != "written" or not (is_tried or number or imported.name == "*"):
                continue
            around = "classes" if kinds.get(number) == "class" else "functions"
            fault = f"not allowed inside {'try/except blocks' if is_tried else around}"
            form = "lazy from ... import" if imported.name else "lazy import"
            message = f"{form} {fault if is_tried or number else '* is not allowed'}"
            problems.append(Problem("syntax", message, statement.line, statement.col))
    return min(problems, key=lambda problem: problem.line, default=None)


def mark_listed(top: Body) -> None:
    """Mark the imports that a module's `__lazy_modules__` makes lazy.

    The list has full names, and a file does not know its own. So a relative import goes by the
    end of a name, and an entry that no import accounts for is the package of `from . import x`.
    """
    if _LIST not in top.bindings:
        return
    imports = list(_imports(top))
    for statement, imported in imports:
        bindings = [at for at in top.bindings[_LIST] if at < statement.first_value]
        names = list(_entries(top, bindings[-1])) if bindings else []
        if imported.module:
            is_listed = any(_is_named(imported, name) for name in names)
        else:
            is_listed = any(all(not _is_named(to, name) for _, to in imports) for name in names)
        if is_listed and imported.name != "*" and not _is_in_try(top, statement):
            imported.lazy = imported.lazy or "listed"


def _imports(body: Body) -> Iterator[tuple[Statement, v.Imported]]:
    for statement in body.statements:
        for at in statement.operands if statement.kind == "import" else ():
            if type(imported := body.values[at]) is v.Imported:
                yield statement, imported


def _is_in_try(body: Body, statement: Statement) -> bool:
    while statement.parent != NONE and statement.kind != "try":
        statement = body.statements[statement.parent]
    return statement.kind == "try"


def _is_named(imported: v.Imported, name: str) -> bool:
    return name.endswith("." + imported.module) if imported.level else name == imported.module


def _entries(top: Body, value_id: Id) -> Iterator[str]:
    """Of `f"{__package__}.tools"`, only the end is known."""
    match top.values[value_id] if value_id != NONE else None:
        case v.Const(value=str(name)):
            yield name
        case v.Bound(value=inner) | v.Local(value=inner) | v.Starred(value=inner):
            yield from _entries(top, inner)
        case v.Display(items=parts) | v.Call(args=parts):
            for part in parts:
                yield from _entries(top, part)
        case v.Binary(left=left, right=right):
            yield from (*_entries(top, left), *_entries(top, right))
        case v.FString(parts=[*_, last]):
            yield from _entries(top, last)
        case v.Outer(name="__package__" | "__name__") | v.Attr(name="parent"):
            yield ""

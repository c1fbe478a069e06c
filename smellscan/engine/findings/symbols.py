"""Names the function or class around a finding."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from operator import attrgetter

from msgspec.structs import replace

from smellscan.core.finding import Finding
from smellscan.facts.values import Defined
from smellscan.program.store.module import Module


def symbol_at(module: Module, line: int) -> str:
    """`Class.method` for a line; empty at the top level."""
    scope = module.scope
    while True:
        statements = scope.body.statements
        index = bisect_right(statements, line, key=attrgetter("line")) - 1
        last = statements[index] if index >= 0 else None
        is_inside = last and last.kind in ("def", "class") and line <= last.end_line
        defined = scope.get(last.operands[0], Defined) if last and is_inside else None
        if defined is None:
            return scope.qualname
        scope = scope.children[defined.index]


def with_symbols(
    findings: Iterable[Finding], module_at: Callable[[str], Module | None]
) -> list[Finding]:
    """The findings, each with its symbol."""
    return [
        replace(finding, symbol=symbol_at(module, finding.location.line))
        if (module := module_at(finding.location.path))
        else finding
        for finding in findings
    ]

"""Names the function or class around a finding."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from smellscan.core.finding import Finding
from smellscan.program.store.scope import Module


def symbol_at(module: Module, line: int) -> str:
    """`Class.method` for a line; empty at the top level."""
    scope = module.scope
    while True:
        for child in scope.children:
            if child.kind != "lambda" and child.header.line <= line <= child.header.end_line:
                scope = child
                break
        else:
            return scope.qualname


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

"""Statement counts, read from a file's shapes so that few bodies are decoded for them."""

from smellscan.facts.model import Statement
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.structure._clones.index import shapes_in


@query(on_cycle=[])
def total_sizes(program: Program, path: str) -> list[int]:
    """For each body of a file, its statements and those of all that is nested in it."""
    module = program.project.module(path)
    sizes = list(shapes_in(program, path).sizes)
    for number in range(len(sizes) - 1, 0, -1) if module else ():
        sizes[module.facts.parents[number]] += sizes[number]  # type: ignore[union-attr]
    return sizes


def total_size(program: Program, scope: Scope) -> int:
    """The statements of a project's function or class, nested ones included."""
    return total_sizes(program, scope.module.path)[scope.number]


def tracing_size(function: Scope) -> int:
    """The statements of a function that run only while a debugging flag is set."""
    size = end = 0
    for number, statement in enumerate(function.body.statements):
        if number >= end and _is_tracing(function, number, statement):
            end = statement.end
            size += end - number
    return size


def _is_tracing(function: Scope, number: int, statement: Statement) -> bool:
    flag = function.path(statement.operands[0]) if statement.kind == "if" else ""
    return "debug" in flag.lower().rpartition(".")[2] and not function.block(number, "else")

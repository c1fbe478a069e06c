"""Statement counts, read from a file's shapes so that few bodies are decoded for them."""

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

"""`evaluate`, for callers that deal in patterns."""

from collections.abc import Mapping

from smellscan.dataflow.evaluate import (
    ANYTHING,
    WILDCARD,
    Constants,
    Evaluator,
    Patterns,
    constants,
    contents,
    overlap,
    patterns,
)
from smellscan.dataflow.evaluate.names import is_loaded_module, is_namespace
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

__all__ = [
    "ANYTHING",
    "WILDCARD",
    "Patterns",
    "Texts",
    "is_loaded_module",
    "is_namespace",
    "overlap",
]


class Texts:
    """Evaluates strings, given the strings that some parameters are; none stands for None."""

    def __init__(self, program: Program, given: Mapping[tuple[Scope, Id], Patterns] | None = None):
        self._program = program
        arguments: dict[Scope, dict[Id, Constants]] = {}
        for (scope, parameter), texts in (given or {}).items():
            arguments.setdefault(scope, {})[parameter] = tuple(sorted(texts)) or (None,)
        self._runs = {scope: Evaluator(program, scope, arguments[scope]) for scope in arguments}

    def of(self, scope: Scope, value_id: Id) -> Patterns:
        """What a string may be."""
        return patterns(self._constants(scope, value_id))

    def inside(self, scope: Scope, value_id: Id) -> Patterns:
        """What a container may hold; for a dict, its keys."""
        return patterns(contents(self._constants(scope, value_id)))

    def _constants(self, scope: Scope, value_id: Id) -> Constants:
        run = self._runs.get(scope)
        return run.of(value_id) if run else constants(self._program, scope, value_id)

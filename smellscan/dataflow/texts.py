"""`evaluate`, under the names that two modules still import."""

from smellscan.dataflow.evaluate import ANYTHING, WILDCARD, Patterns, overlap, texts
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

__all__ = ["ANYTHING", "WILDCARD", "Texts", "overlap"]


class Texts:
    """`evaluate.texts`, for one program."""

    def __init__(self, program: Program):
        self._program = program

    def of(self, scope: Scope, value_id: Id) -> Patterns:
        """What a string may be."""
        return texts(self._program, scope, value_id)

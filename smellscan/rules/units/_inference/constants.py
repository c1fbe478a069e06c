"""Constants as factors of conversion."""

from decimal import Decimal

from smellscan.dataflow.evaluate import constants, only
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

_LARGEST = 1e30


def number(program: Program, scope: Scope, value_id: Id) -> float | None:
    """The number that a value always is, if it is of a size that products of factors can hold."""
    found = only(constants(program, scope, value_id))
    if type(found) not in (int, float, Decimal):
        return None
    return float(found) if found == 0 or 1 / _LARGEST < abs(found) < _LARGEST else None

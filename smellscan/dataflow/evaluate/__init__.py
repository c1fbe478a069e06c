"""Which constants a value may be: numbers, text with holes, containers and truth."""

from smellscan.dataflow.evaluate.evaluator import Evaluator, constant, constants, decided, number
from smellscan.dataflow.evaluate.model import (
    ANY_VALUE,
    ANYTHING,
    UNKNOWN,
    WILDCARD,
    Constants,
    Items,
    Patterns,
    Reference,
    contents,
    is_scalar,
    only,
    overlap,
    patterns,
    union,
)

__all__ = [
    "ANYTHING",
    "ANY_VALUE",
    "UNKNOWN",
    "WILDCARD",
    "Constants",
    "Evaluator",
    "Items",
    "Patterns",
    "Reference",
    "constant",
    "constants",
    "contents",
    "decided",
    "is_scalar",
    "number",
    "only",
    "overlap",
    "patterns",
    "union",
]

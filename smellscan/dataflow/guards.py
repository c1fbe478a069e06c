"""`conditions`, under the names that some rules still import."""

from smellscan.dataflow.conditions import (
    is_for_type_checkers,
    may_not_run_here,
    parts_of_test,
    tests_around,
)
from smellscan.dataflow.conditions.typing_only import bound_for_type_checkers, is_never_evaluated

__all__ = [
    "bound_for_type_checkers",
    "is_for_type_checkers",
    "is_never_evaluated",
    "may_not_run_here",
    "parts_of_test",
    "tests_around",
]

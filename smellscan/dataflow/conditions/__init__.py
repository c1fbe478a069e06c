"""What is known to hold at a place, and whether the place runs here at all.

Proofs rest on this, so nothing in it reads how the project spells its names.
"""

from smellscan.dataflow.conditions.atoms import (
    Condition,
    conditions_at,
    consulted,
    consulted_at,
    implied,
    parts_of_test,
    tests_around,
)
from smellscan.dataflow.conditions.environment import is_for_other_environment
from smellscan.dataflow.conditions.exits import never_returns
from smellscan.dataflow.conditions.fallbacks import is_default_of_probe, is_fallback
from smellscan.dataflow.conditions.reachability import (
    can_run,
    is_dead,
    is_for_type_checkers,
    is_skipped,
    may_not_run_here,
)
from smellscan.dataflow.conditions.table import ConditionsTable

__all__ = [
    "Condition",
    "ConditionsTable",
    "can_run",
    "conditions_at",
    "consulted",
    "consulted_at",
    "implied",
    "is_dead",
    "is_default_of_probe",
    "is_fallback",
    "is_for_other_environment",
    "is_for_type_checkers",
    "is_skipped",
    "may_not_run_here",
    "never_returns",
    "parts_of_test",
    "tests_around",
]

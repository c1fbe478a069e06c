"""`evaluate` and `conditions`, under the names that the security rules import."""

from smellscan.dataflow.conditions import can_run
from smellscan.dataflow.evaluate import constant, decided
from smellscan.dataflow.evaluate.names import global_symbols, only_binding

__all__ = ["can_run", "constant", "decided", "global_symbols", "only_binding"]

"""Proves that a value lacks a key, wherever it was made and however it was handed on."""

from smellscan.dataflow.keys.lasting import stays_without
from smellscan.dataflow.keys.making import Making, making_of
from smellscan.facts.values import Id, Local
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

__all__ = ["Making", "lacking"]


def lacking(program: Program, scope: Scope, value_id: Id, key: object) -> Making | None:
    """How a dict or a frame is made, if it is proven not to have a key where it is evaluated."""
    local = scope.get(value_id, Local)  # the reads of one binding share an answer
    making = making_of(program, scope, local.value if local else value_id, ())
    if making is None or key in making.keys:
        return None
    return making if stays_without(program, making, key, (scope, value_id)) else None

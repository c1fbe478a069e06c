"""What astroid makes of an unannotated library function, to check our reading or to extend it."""

from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.model import NONE_TYPE, Evaluator, Type, Why, is_known, join, unknown


def with_second_opinion(evaluator: Evaluator, function: Scope, ours: Type) -> Type:
    """Our reading of a library function's result, with astroid's where that is called for.

    An error is checked against the evaluator that doubts, so astroid's answer can veto it. Under
    `--deep` astroid also answers where we have none. It is too slow to ask about anything else.
    """
    program = evaluator.program
    if is_known(ours):
        return join((ours, _result(program, function))) if evaluator.doubts_annotations else ours
    if not program.deep or evaluator.depth:
        return ours
    theirs = _result(program, function)
    return theirs if is_known(theirs) and theirs != NONE_TYPE else ours


def _result(program: Program, function: Scope) -> Type:
    holder = function.owner or function
    if holder.outer.kind != "module" or function.header.is_async:
        return unknown(Why.NO_RETURN_TYPE)
    names = program.libraries.inferred_result(function.module.name, function.qualname)
    return join(_instance(program, name) for name in names) or unknown(Why.NO_RETURN_TYPE)


def _instance(program: Program, name: str) -> Type:
    if name == "builtins.NoneType":
        return NONE_TYPE
    return instance_of(program, name) if name else unknown(Why.NO_RETURN_TYPE)

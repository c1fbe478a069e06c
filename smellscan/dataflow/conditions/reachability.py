"""What keeps a place from running: dead code, skipped tests and `TYPE_CHECKING`."""

import re

from smellscan.dataflow.assignments import assigned_values
from smellscan.dataflow.conditions.atoms import statement_at, tests_around
from smellscan.dataflow.conditions.contradictions import is_contradicted
from smellscan.dataflow.conditions.environment import (
    asked_about,
    is_for_other_environment,
)
from smellscan.dataflow.conditions.exits import cuts_off, earlier_statements
from smellscan.dataflow.conditions.fallbacks import is_fallback
from smellscan.dataflow.conditions.table import ConditionsTable
from smellscan.dataflow.evaluate import decided
from smellscan.dataflow.evaluate.names import global_symbols
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callers, dotted_names
from smellscan.program.dependencies import promised_version
from smellscan.program.framework import models_in_use
from smellscan.program.names.resolution import Binding
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

# Type checkers know these by their spelling, whatever they are bound to.
_TRUE_FOR_TYPE_CHECKERS = ("TYPE_CHECKING", "MYPY")


def may_not_run_here(program: Program, scope: Scope, item: v.Value) -> bool:
    """Whether a use is dead, or is meant for another version, platform or set of packages."""
    return is_for_type_checkers(scope, item) or any(
        applies(program, scope, item)
        for applies in (is_dead, is_skipped, is_for_other_environment, is_fallback)
    )


def can_run(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether a value is outside dead code and the branches that constants rule out."""
    context = scope.values[value_id].context
    return not context or _can_enter(program, scope, context)


@query(on_cycle=True)
def _can_enter(program: Program, scope: Scope, number: int) -> bool:
    context = scope.body.contexts[number]
    if context.kind is Within.DEAD or (
        context.kind in (Within.TEST, Within.PASSED)
        and decided(program, scope, context.value) is (not context.holds)
    ):
        return False
    return not context.parent or _can_enter(program, scope, context.parent)


def is_dead(program: Program, scope: Scope, item: v.Value) -> bool:
    """Whether it cannot run whatever the project's switches, such as `DEBUG`, are set to."""
    for inner, place in scope.outwards(item, through_functions=True):
        earlier = earlier_statements(program, inner, statement_at(inner, place), "expr")
        if any(context.kind is Within.DEAD for context in inner.contexts(place)) or any(
            cuts_off(program, inner, statement) for statement in earlier
        ):
            return True
    return is_contradicted(program, scope, item) or any(
        (literal := inner.get(test, v.Const)) and bool(literal.value) != holds
        for inner, test, holds in tests_around(scope, item)
    )


def is_skipped(program: Program, scope: Scope, item: v.Value) -> bool:
    """Whether its test is marked to be skipped, perhaps, or to fail, or has no case for it."""
    is_marked = any(
        _skips(program, inner.outer, decorator)
        for inner, _ in scope.outwards(item, through_functions=True)
        if inner.definition
        for decorator in inner.header.decorators
    )
    top = scope.module.scope
    return is_marked or _is_module_skipped(program, top) or _is_left_out(program, scope, item)


def is_for_type_checkers(scope: Scope, item: v.Value) -> bool:
    """Whether it is under `if TYPE_CHECKING`, and so never runs."""
    return any(
        holds and inner.last_name(test) in _TRUE_FOR_TYPE_CHECKERS
        for inner, test, holds in tests_around(scope, item)
    )


@query(on_cycle=frozenset())
def bound_for_type_checkers(program: Program, module: Module) -> frozenset[str]:
    """The names that a module binds under `if TYPE_CHECKING` and nowhere else."""
    top = module.scope
    bindings = top.body.bindings
    if "use:TYPE_CHECKING" not in module.facts.index and "TYPE_CHECKING" not in bindings:
        return frozenset()
    return frozenset(
        name
        for name, ids in bindings.items()
        if all(
            top.values[one].context and is_for_type_checkers(top, top.values[one]) for one in ids
        )
    )


def is_never_evaluated(program: Program, scope: Scope, item: v.Value) -> bool:
    """Whether it is in an annotation that Python keeps as text, or does not keep."""
    return is_postponed(scope, item) or (
        _is_in_annotation(scope, item) and promised_version(program, scope.module) >= (3, 14)
    )


def _is_in_annotation(scope: Scope, item: v.Value) -> bool:
    return any(context.kind is Within.ANNOTATION for context in scope.contexts(item))


def is_postponed(scope: Scope, item: v.Value) -> bool:
    """`is_never_evaluated`, in every version of Python."""
    if not _is_in_annotation(scope, item):
        return False
    index = scope.module.facts.index
    if "module:__future__" in index and "import:annotations" in index:
        return True
    is_alias = any(one.kind == "type" and one.line == item.line for one in scope.body.statements)
    is_local = scope.kind == "function" and any(
        one.kind == "annassign" and one.line <= item.line <= one.end_line
        for one in scope.body.statements
    )
    return is_alias or is_local


@query(on_cycle=False)
def _skips(program: Program, scope: Scope, decorator: Id) -> bool:
    """Whether it is a skip, a name for one, or a function of the project that applies one."""
    if _is_skip(program, scope, decorator):
        return True
    call, defined = scope.get(decorator, v.Call), scope.get(decorator, v.Defined)
    if defined:
        inside = scope.children[defined.index].walk()
        return any(_is_skip(program, each, made) for each in inside for made in each.body.calls)
    behind = [(scope, call.func)] if call else assigned_values(program, scope, decorator)
    return any(_skips(program, *place) for place in behind)


def _is_skip(program: Program, scope: Scope, value_id: Id) -> bool:
    table = program.knowledge.load(ConditionsTable)
    if table.skips & dotted_names(program, scope, value_id):
        return True
    symbols = global_symbols(program, scope, value_id) if scope.module.is_test else ()
    return any(
        re.match(table.library_skips, symbol.name.rpartition(".")[2])
        for symbol in symbols
        if type(symbol) is not Binding or not symbol.scope.module.in_project
    )


def _is_module_skipped(program: Program, top: Scope) -> bool:
    """By a mark that always skips, or does in some environments."""
    for mark in (mark for model in models_in_use(program) for mark in model.module_marks(top)):
        call = top.get(mark, v.Call)
        condition = top.argument(call, 0, "condition") if call else NONE
        is_plain = condition == NONE or top.literal(condition)
        if _is_skip(program, top, mark) and (is_plain or asked_about(program, top, condition)):
            return True
    return False


def _is_left_out(program: Program, scope: Scope, item: v.Value) -> bool:
    """Whether a test around it has the other outcome in every case that a framework runs."""
    return scope.module.is_test and any(
        model.outcome(program, inner, test) == (not holds)
        and decided(program, inner, test) is None
        and not callers(program, inner)
        for inner, test, holds in tests_around(scope, item)
        for model in models_in_use(program)
    )

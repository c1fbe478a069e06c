"""The family's knowledge table, and the calls that it says make new ids."""

from collections.abc import Iterable
from typing import ClassVar

from smellscan.core.knowledge import Table
from smellscan.dataflow.effects_table import spelled_name
from smellscan.dataflow.reach import Region, steps_in
from smellscan.dataflow.slices import sources
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

_HELPER_STATEMENTS = 4


class Reliability(Table, frozen=True):
    """See `rules/knowledge/reliability.toml`."""

    table_name: ClassVar[str] = "reliability"

    id_makers: list[str]
    path_readers: list[str]
    conventional_files: list[str]
    retriers: list[str]
    ambiguous_errors: list[str]
    read_only_words: list[str]
    complete_listings: list[str]


def new_ids(program: Program, scope: Scope, among: Iterable[Id], depth: int = 1) -> list[Id]:
    """The calls among some values that always give a new random id, also through a helper."""
    makers = program.knowledge.load(Reliability).id_makers
    return [
        call_id
        for call_id, call in scope.each(list(among), v.Call)
        if (spelled_name(scope, call) in makers and not _converts(scope, call))
        or (depth and _is_id_helper(program, scope, call_id))
    ]


def is_only_a_default(scope: Scope, minted: Id) -> bool:
    """Whether a new id is used only where there was none: after `or`, or as `get`'s default."""
    for one in scope.value_range(scope.statement_of(minted)):
        value, defaults = scope.values[one], []
        if type(value) is v.Logical:
            defaults = value.operands[1:]
        elif type(value) is v.Choice:
            defaults = [value.when_true, value.when_false]
        elif type(value) is v.Call:
            is_lookup = scope.last_name(one) in ("get", "setdefault", "getattr", "pop")
            defaults = value.args[1:] if is_lookup else []
        if minted in sources(scope, *defaults):
            return True
    return False


def _converts(scope: Scope, call: v.Call) -> bool:
    """`ObjectId(text)` parses an id that exists."""
    return bool(call.args) and scope.last_name(call.func)[:1].isupper()


def _is_id_helper(program: Program, scope: Scope, call_id: Id) -> bool:
    for step in steps_in(program, Region.call(scope, call_id)):
        helper, returns = step.callee, step.callee.body.returns
        if len(returns) == 1 and returns[0] != NONE and not step.is_callback:
            is_short = len(helper.body.statements) <= _HELPER_STATEMENTS
            minted = new_ids(program, helper, sources(helper, *returns), 0) if is_short else []
            is_plain = all(one.kind != "if" for one in helper.body.statements)
            return is_plain and any(not is_only_a_default(helper, one) for one in minted)
    return False

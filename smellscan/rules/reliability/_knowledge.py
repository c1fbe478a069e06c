"""The family's knowledge table, and the calls that it says make new ids."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from smellscan.core.knowledge import Table
from smellscan.dataflow.effects_table import spelled_name
from smellscan.dataflow.slices import sources
from smellscan.dataflow.trace.moves import Flows
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import callees
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.reliability._code import is_conditional

_HELPER_STATEMENTS = 4


class Reliability(Table, frozen=True):
    """See `rules/knowledge/reliability.toml`."""

    table_name: ClassVar[str] = "reliability"

    id_makers: list[str]
    path_makers: frozenset[str]
    path_readers: list[str]
    conventional_files: list[str]
    launchers: frozenset[str]
    retriers: list[str]
    ambiguous_errors: list[str]
    read_only_words: frozenset[str]
    complete_listings: list[str]
    growing_listings: list[str]
    line_sources: frozenset[str]
    line_trimmers: frozenset[str]
    keyed_stores: frozenset[str]
    keyed_references: frozenset[str]
    upserts: frozenset[str]


def new_ids(program: Program, scope: Scope, among: Iterable[Id], depth: int = 1) -> Iterator[Id]:
    """The calls among some values that make a random id on every run, also through a helper."""
    makers = program.knowledge.load(Reliability).id_makers
    for call_id, call in scope.each(list(among), v.Call):
        name = spelled_name(scope, call)
        parses = bool(call.args) and name[:1].isupper()  # as `ObjectId(text)` does
        is_new = (
            not parses if name in makers else depth and _is_id_helper(program, scope, call_id, name)
        )
        if (
            is_new
            and not is_conditional(scope, call_id)
            and not _is_default(program, scope, call_id)
        ):
            yield call_id


def _is_default(program: Program, scope: Scope, minted: Id) -> bool:
    """Whether it is one of several origins of a value: after `or`, or as `get`'s default."""
    for value_id in range(minted + 1, scope.value_range(scope.statement_of(minted)).stop):
        moves = Flows(program).moves(scope, value_id, ())
        own = [move.id for move in moves if move.scope is scope and not move.path]
        if len(moves) > 1 and minted in sources(scope, *own):
            return True
    return False


def _is_id_helper(program: Program, scope: Scope, call_id: Id, name: str) -> bool:
    helpers = _id_helpers(program, name)
    return bool(helpers) and any(
        site.callee in helpers for site in callees(program, scope, call_id)
    )


@query(on_cycle=())
def _id_helpers(program: Program, name: str) -> tuple[Scope, ...]:
    """The project's short functions of a name that return a new id."""
    return tuple(
        helper
        for helper in program.project.scopes_with("def:" + name)
        if len(helper.body.returns) == 1
        and len(helper.body.statements) <= _HELPER_STATEMENTS
        and any(new_ids(program, helper, sources(helper, *helper.body.returns), depth=0))
    )

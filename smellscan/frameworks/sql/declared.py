"""The DDL that a project holds, in its strings and in its `.sql` files."""

from collections.abc import Iterator

from msgspec.structs import replace

from smellscan.core.location import Location
from smellscan.dataflow.evaluate import WILDCARD, Evaluator, patterns, texts
from smellscan.dataflow.sinks import Sql
from smellscan.facts import values as v
from smellscan.facts.index import DDL
from smellscan.facts.source import source_lines
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.sql.catalog import Action, Change
from smellscan.frameworks.sql.ddl import changes_in
from smellscan.program.calls.callgraph import callers
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query


def sql_text(program: Program, path: str) -> str:
    """The content of a `.sql` file."""
    return "\n".join(source_lines(program.project.read(path) or b""))


def located(path: str, text: str, start: int, length: int) -> Location:
    """A range on one line of a file's text."""
    line, column = text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start)
    return Location(path, line, column, line, column + length)


@query(on_cycle=())
def file_changes(program: Program, path: str) -> tuple[Change, ...]:
    """The DDL of a `.sql` file."""
    text = sql_text(program, path)
    return tuple(changes_in(text, lambda start: located(path, text, start, len("create"))))


@query(on_cycle=())
def module_changes(program: Program, module: Module) -> tuple[Change, ...]:
    """The DDL in a module's strings, whether or not it is seen to be run."""
    return tuple(
        change
        for scope in module.scopes_with("ddl:*")
        for value in _ddl_values(scope)
        for change in _for_all_callers(program, scope, value)
    )


def written_tables(program: Program) -> Iterator[Change]:
    """The tables that a library fills, such as from a data frame."""
    for method, fewest in program.knowledge.load(Sql).table_writers.items():
        for scope in program.project.scopes_with("call:" + method):
            for call_id, call in (
                () if "import:alembic" in scope.module.facts.index else scope.calls()
            ):
                named = scope.argument(call, 0, "name")
                is_enough = named != NONE and max(len(call.args), 1) >= fewest
                if is_enough and scope.last_name(call_id) == method:
                    for table in sorted(texts(program, scope, named)):
                        yield Change(Action.CREATE, table.lower(), scope.head(call), (WILDCARD,))


def run_changes(run: Evaluator, value: Id, *, is_sure: bool) -> Iterator[Change]:
    """What the text of a value does, if it is DDL."""
    found = sorted(patterns(run.of(value)))
    for text in found:
        for change in changes_in(text, lambda _: run.scope.head(value)):
            yield replace(change, is_sure=is_sure and len(found) == 1)


def entered(run: Evaluator, site: CallSite) -> Evaluator:
    """A run of the function that a call reaches, with that call's arguments."""
    given = {number: run.of(argument) for number, argument in site.match().passed}
    parameters = site.callee.header.parameters
    named = {
        n: found for n, found in given.items() if not parameters[n].kind.name.startswith("VAR")
    }
    return Evaluator(run.program, site.callee, named)


def _ddl_values(scope: Scope) -> list[Id]:
    """Each whole expression that a piece of DDL is part of."""
    found: dict[Id, None] = {}
    for value_id, value in enumerate(scope.values):
        if type(value) is v.Const and type(value.value) is str and DDL.search(value.value):
            found[value_id] = None
        elif type(value) in (v.FString, v.Binary):
            parts = value.parts if type(value) is v.FString else [value.left, value.right]  # type: ignore[union-attr]
            if held := [part for part in parts if part in found]:
                found = {other: None for other in (*found, value_id) if other not in held}
    return list(found)


def _for_all_callers(program: Program, scope: Scope, value: Id) -> list[Change]:
    """A helper such as `add_column(table, name)` is read with the arguments of each call."""
    found = list(run_changes(Evaluator(program, scope), value, is_sure=True))
    has_holes = any(
        WILDCARD in name for change in found for name in (change.table, *change.columns)
    )
    sites = callers(program, scope) if has_holes and scope.kind == "function" else ()
    runs = [
        entered(Evaluator(program, site.scope), site)
        for site in sites
        if site.scope.module.is_test == scope.module.is_test
    ]
    return [change for run in runs for change in run_changes(run, value, is_sure=True)] or found

"""What is wrong with the SQL of one file."""

from collections.abc import Iterator

from msgspec.structs import replace

from smellscan.core.finding import Evidence
from smellscan.core.location import Location
from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import WILDCARD
from smellscan.dataflow.exceptions import handlers_around
from smellscan.dataflow.sinks import Sql
from smellscan.dataflow.slices import sources
from smellscan.dataflow.strings import text_of
from smellscan.facts import values as v
from smellscan.facts.index import QUERY
from smellscan.facts.model import Within
from smellscan.frameworks.sql import known
from smellscan.frameworks.sql.catalog import Action, Catalog, Change
from smellscan.frameworks.sql.declared import file_changes, located, module_changes, sql_text
from smellscan.frameworks.sql.names import Missing, Spared, missing_names
from smellscan.frameworks.sql.placeholders import mismatches
from smellscan.frameworks.sql.runs import Run, runs_in
from smellscan.frameworks.sql.tokens import statements, tokens
from smellscan.frameworks.wiring import Doubted, Miswiring, Verdict
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role, role_of_folder
from smellscan.program.store.scope import Scope

_MAX_LENGTH = 500_000  # a longer file is a dump, and so is a statement of more tokens
_MAX_TOKENS = 3000
_CATALOGUE = regex(
    r"(?i)table_x?info|information_schema|sqlite_(?:master|schema)|show columns|get_columns"
)
_PROCEDURAL = regex(r"(?i)\$\w*\$|\bdeclare\s|\bcreate\s+(?:or\s+\w+\s+)?(?:proc|function|trigger)")
_REMOVALS = (Action.DROP_COLUMN, Action.RENAME_COLUMN, Action.RENAME)


def module_verdicts(program: Program, module: Module) -> Iterator[Verdict]:
    """Of the queries that a module runs. In a test, a wrapper's connection may well be a mock."""
    runs = [
        found for found in runs_in(program, module) if not (found[0].is_wrapped and module.is_test)
    ]
    if not runs:
        return
    table, catalog = program.knowledge.load(Sql), known.schema(program, module.role in known.APART)
    lacking = [
        (run, missing)
        for run, texts in runs
        for missing in _missing_in(texts, catalog, table.dialects.get(run.driver, ""))
    ]
    foreign = {
        (run.scope, name)
        for run, missing in lacking
        for name in missing.tables
        if missing.doubt is Spared.OTHER_DATABASE or _is_of_another_test(program, module, name)
    }
    for run, missing in lacking:
        location, use = run.scope.head(run.id), (run.scope, run.scope.values[run.id])
        is_foreign = any((run.scope, name) in foreign for name in missing.tables)
        doubt = missing.doubt or (Spared.OTHER_DATABASE if is_foreign else None)
        if doubt := doubt or _doubt(program, run, missing, catalog):
            yield Doubted(doubt, location)
        else:
            # A handler that is around other queries too is not meant for this one's mistake.
            is_alone = _is_alone_in_try(run, [other for other, _ in runs])
            raises = table.schema_errors if is_alone else ("Exception",)
            yield _miswiring(missing, catalog, location, use, raises)
    for run, texts in runs:
        location, use = run.scope.head(run.id), (run.scope, run.scope.values[run.id])
        if len(texts) == 1 and WILDCARD not in texts[0]:
            for mismatch in mismatches(program, run, texts[0]):
                yield Miswiring(
                    message=mismatch.message,
                    location=location,
                    subject=mismatch.message,
                    use=use,
                    raises=("sqlite3.ProgrammingError",),
                    help=mismatch.help,
                    is_certain=mismatch.is_certain,
                )


def file_verdicts(program: Program, path: str) -> Iterator[Verdict]:
    """Of the queries in a `.sql` file. In a procedure a name may be a variable, so none is read."""
    text, role = sql_text(program, path), role_of_folder(path)
    if len(text) > _MAX_LENGTH:
        return
    procedure = _PROCEDURAL.search(text)
    for statement in statements(text[: procedure.start()] if procedure else text):
        if len(statement) > _MAX_TOKENS or not QUERY.match(text, statement[0].start):
            continue
        catalog = known.schema(program, role in known.APART)
        for missing in missing_names(statement, catalog, ""):
            name = missing.name
            token = next((token for token in statement if token.name == name), statement[0])
            location = located(path, text, token.start, len(token.text))
            is_old = role is Role.MIGRATION or _is_reshaped(file_changes(program, path), missing)
            if doubt := missing.doubt or (is_old and Spared.OTHER_TIME):
                yield Doubted(doubt, location)
            else:
                yield _miswiring(missing, catalog, location, None, ())


def _missing_in(texts: list[str], catalog: Catalog, dialect: str) -> Iterator[Missing]:
    """Not every way to put a text together is taken, so a name must fail in all that have it."""
    failing: dict[str, dict[str, Missing]] = {}
    for text in texts:
        for statement in statements(text):
            for missing in missing_names(statement, catalog, dialect):
                failing.setdefault(missing.name, {}).setdefault(text, missing)
    for name, found in failing.items():
        others = [text for text in texts if text not in found]
        if not any(token.name == name for text in others for token in tokens(text)):
            yield replace(next(iter(found.values())), is_on_all_paths=not others)


def _is_of_another_test(program: Program, module: Module, table: str) -> bool:
    """Whether a table is neither the product's, nor declared in the test that names it."""
    if module.role not in known.APART or table in known.schema(program, False).created:
        return False
    return all(change.table != table for change in module_changes(program, module))


def _doubt(program: Program, run: Run, missing: Missing, catalog: Catalog) -> Spared | None:
    scope, module = run.scope, run.scope.module
    if _is_guarded(run, missing.name) or _is_tried(program, run):
        return Spared.PROBED
    was_there = any((table, missing.column) in catalog.removed for table in missing.tables)
    if module.path in known.migration_paths(program):
        is_replayed = all(table in known.migrated(program).created for table in missing.tables)
        return Spared.OTHER_TIME if was_there or not is_replayed else None
    changes = module_changes(program, module)
    upgrades = scope.kind == "function" and any(
        change.table in missing.tables
        and change.action is not Action.CREATE
        and scope.extent.line <= change.location.line <= scope.extent.end_line
        for change in changes
    )
    is_old = upgrades or module.role is Role.MIGRATION or _is_reshaped(changes, missing)
    return Spared.OTHER_TIME if is_old or (was_there and module.role is not Role.SHIPPED) else None


def _is_reshaped(changes: tuple[Change, ...], missing: Missing) -> bool:
    """Whether a file takes away what is missing, or sets its table aside."""
    return any(
        missing.column in change.columns or (change.action is Action.RENAME and not missing.column)
        for change in changes
        if change.action in _REMOVALS and change.table in missing.tables
    )


def _is_guarded(run: Run, name: str) -> bool:
    """Whether a test around it, or one that sets a flag, looks at what the database has."""
    scope, module = run.scope, run.scope.module
    contexts = scope.contexts(scope.values[run.id])
    guards = [context.value for context in contexts if context.kind in (Within.TEST, Within.PASSED)]
    literals = [str(const.value) for _, const in scope.each(sources(scope, *guards), v.Const)]
    if any(_CATALOGUE.search(literal) for literal in literals):
        return True
    if not any(_CATALOGUE.search(line) for line in module.lines):  # a helper may ask in its place
        calls = scope.each(sources(scope, *guards), v.Call)
        return any(name in map(scope.literal, call.args[1:]) for _, call in calls)
    return name in literals or any(
        holder.literal(test.operands[0]) == name and test.ops[0] in ("in", "not in")
        for holder in module.scopes_with("text:" + name)
        for _, test in holder.every(v.Compare)
    )


def _is_alone_in_try(run: Run, runs: list[Run]) -> bool:
    scope = run.scope
    around = scope.contexts(scope.values[run.id])
    block = next((context for context in around if context.kind is Within.TRY), None)
    return block is not None and not any(
        other.scope is scope
        and other.id != run.id
        and block in scope.contexts(scope.values[other.id])
        for other in runs
    )


def _is_tried(program: Program, run: Run) -> bool:
    """Whether it reads only to see if that fails, or in place of a query that did."""
    scope, call = run.scope, run.scope.values[run.id]
    if not text_of(program, scope, run.text).lstrip().lower().startswith("select"):
        return False
    statement = scope.body.statements[scope.statement_of(run.id)]
    if statement.kind == "expr" and len(scope.block(statement.parent)) == 1:
        return any(handlers_around(program, scope, call))
    return any(context.kind is Within.HANDLER for context in scope.contexts(call))


def _miswiring(
    missing: Missing,
    catalog: Catalog,
    location: Location,
    use: tuple[Scope, v.Value] | None,
    raises: tuple[str, ...],
) -> Miswiring:
    tables, column = missing.tables, missing.column
    listed = " or ".join(f"`{table}`" for table in tables)
    evidence = [
        Evidence(text, place)
        for table in tables
        for text, place in (
            (f"`{table}` is defined here", catalog.created.get(table)),
            (
                f"this migration takes `{column or table}` away",
                catalog.removed.get((table, column)),
            ),
        )
        if place
    ]
    return Miswiring(
        message=f"there is no column `{column}` in {listed}"
        if column
        else f"there is no table {listed}",
        location=location,
        subject=f"{tables[0]}.{column}",
        use=use,
        raises=raises,
        evidence=tuple(evidence),
        name=missing.name,
        choices=tuple(name for name in missing.choices if WILDCARD not in name),
        help="use a name that the schema has, or add this one to it",
        is_certain=bool(column) and missing.is_on_all_paths,
    )

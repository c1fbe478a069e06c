"""What is wrong with the SQL of one file."""

from collections.abc import Iterator

from smellscan.core.finding import Evidence
from smellscan.core.location import Location
from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import WILDCARD
from smellscan.dataflow.exceptions import handlers_around
from smellscan.dataflow.sinks import Sql
from smellscan.dataflow.slices import sources
from smellscan.facts import values as v
from smellscan.facts.index import QUERY
from smellscan.facts.model import Within
from smellscan.frameworks.sql import known
from smellscan.frameworks.sql.catalog import Action, Catalog, Change
from smellscan.frameworks.sql.declared import file_changes, located, module_changes, sql_text
from smellscan.frameworks.sql.names import Missing, Spared, missing_names
from smellscan.frameworks.sql.placeholders import mismatches
from smellscan.frameworks.sql.runs import Run, runs_in
from smellscan.frameworks.sql.tokens import statements
from smellscan.frameworks.wiring import Doubted, Miswiring, Verdict
from smellscan.program.program import Program
from smellscan.program.store.roles import Role, role_of_folder
from smellscan.program.store.scope import Module, Scope

_MAX_TOKENS = 3000  # beyond that a statement is data
_CATALOGUE = regex(r"(?i)table_x?info|information_schema|sqlite_(?:master|schema)|show columns")
_PROCEDURAL = regex(r"(?i)\$\w*\$|\bdeclare\s|\bcreate\s+(?:or\s+\w+\s+)?(?:proc|function|trigger)")
_REMOVALS = (Action.DROP_COLUMN, Action.RENAME_COLUMN, Action.RENAME)


def module_verdicts(program: Program, module: Module) -> Iterator[Verdict]:
    """Of the queries that a module runs."""
    table = program.knowledge.load(Sql)
    for run, texts in runs_in(program, module):
        if run.is_wrapped and module.is_test:  # its connection is as likely a mock as not
            continue
        scope, location = run.scope, run.scope.head(run.id)
        use = scope, scope.values[run.id]
        catalog = known.schema(program, module.role in known.APART)
        for text in texts:
            for statement in statements(text):
                for missing in missing_names(statement, catalog, table.dialects.get(run.driver, "")):
                    if doubt := missing.doubt or _doubt(program, run, missing, catalog):
                        yield Doubted(doubt, location)
                    else:
                        yield _miswiring(missing, catalog, location, use, table.schema_errors)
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
    procedure = _PROCEDURAL.search(text)
    for statement in statements(text[: procedure.start()] if procedure else text):
        if len(statement) > _MAX_TOKENS or not QUERY.match(text, statement[0].start):
            continue
        catalog = known.schema(program, role in known.APART)
        for missing in missing_names(statement, catalog, ""):
            name = missing.column or missing.tables[0]
            token = next((token for token in statement if token.name == name), statement[0])
            location = located(path, text, token.start, len(token.text))
            is_old = role is Role.MIGRATION or _is_reshaped(file_changes(program, path), missing)
            if doubt := missing.doubt or (is_old and Spared.OTHER_TIME):
                yield Doubted(doubt, location)
            else:
                yield _miswiring(missing, catalog, location, None, ())


def _doubt(program: Program, run: Run, missing: Missing, catalog: Catalog) -> Spared | None:
    module = run.scope.module
    if _is_probed(program, run, missing):
        return Spared.PROBED
    if module.path in known.migration_paths(program):
        replayed = known.migrated(program)
        was_there = any((table, missing.column) in replayed.removed for table in missing.tables)
        is_replayed = all(table in replayed.created for table in missing.tables)
        return Spared.OTHER_TIME if was_there or not is_replayed else None
    is_old = module.role is Role.MIGRATION or _is_reshaped(module_changes(program, module), missing)
    was_there = any((table, missing.column) in catalog.removed for table in missing.tables)
    return Spared.OTHER_TIME if is_old or (was_there and module.role is not Role.SHIPPED) else None


def _is_reshaped(changes: tuple[Change, ...], missing: Missing) -> bool:
    """Whether a file takes away what is missing, or builds its table anew under that name."""
    return any(
        (change.action is Action.RENAME and {change.table, change.new_name} & {*missing.tables})
        or (change.table in missing.tables and missing.column in change.columns)
        for change in changes
        if change.action in _REMOVALS
    )


def _is_probed(program: Program, run: Run, missing: Missing) -> bool:
    """Whether it runs only to see if it fails, or after a look at what the database has."""
    scope, call = run.scope, run.scope.values[run.id]
    name = missing.column or missing.tables[0]
    guards = [c.value for c in scope.contexts(call) if c.kind in (Within.TEST, Within.PASSED)]
    for _, const in scope.each(sources(scope, *guards), v.Const):
        if type(const.value) is str and (const.value.lower() == name or _CATALOGUE.search(const.value)):
            return True
    statement = scope.body.statements[scope.statement_of(run.id)]
    is_alone = statement.kind == "expr" and len(scope.block(statement.parent)) == 1
    is_read = scope.source(run.text).lower().lstrip("rf'\" \n").startswith("select")
    return is_alone and is_read and any(handlers_around(program, scope, call))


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
            (f"this migration takes `{column or table}` away", catalog.removed.get((table, column))),
        )
        if place
    ]
    return Miswiring(
        message=f"there is no column `{column}` in {listed}" if column else f"there is no table {listed}",
        location=location,
        subject=f"{tables[0]}.{column}",
        use=use,
        raises=raises,
        evidence=tuple(evidence),
        name=column or tables[0],
        choices=tuple(name for name in missing.choices if WILDCARD not in name),
        help="use a name that the schema has, or add this one to it",
        is_certain=bool(column),
    )

"""The project's schema: its DDL, its migrations and its models, taken together.

Tables of one name are merged, whichever database they are in, so a name is missing only if no
declaration has it.
"""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from smellscan.dataflow.evaluate import WILDCARD
from smellscan.frameworks.migrations import migrators
from smellscan.frameworks.schema import Table, orms
from smellscan.frameworks.sql.catalog import Action, Catalog, Change
from smellscan.frameworks.sql.declared import file_changes, module_changes, written_tables
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role, role_of_folder
from smellscan.program.store.tracking import query

APART = (Role.TEST, Role.EXAMPLE)  # their tables are not the product's


def sql_files(program: Program) -> list[str]:
    """The project's `.sql` files."""
    return [path for path in program.project.files() if path.endswith(".sql")]


@query(on_cycle=Catalog())
def migrated(program: Program) -> Catalog:
    """What the migration tools make of an empty database."""
    catalog = Catalog()
    for migrator in migrators(program):
        for changes in migrator.changes(program):
            catalog.include(Catalog(changes))
    return catalog


@query(on_cycle=frozenset())
def migration_paths(program: Program) -> frozenset[str]:
    """The files that `migrated` reads."""
    histories = (history for tool in migrators(program) for history in tool.histories(program))
    return frozenset(step.location.path for history in histories for step in history.migrations)


@query(on_cycle=Catalog())
def made(program: Program) -> Catalog:
    """`migrated`, and all other DDL of the product. That is in no order, so it removes nothing."""
    replayed, catalog = migrated(program), Catalog()
    for change in _loose(program, is_apart=False):
        if change.location.path in migration_paths(program):  # as when it downgrades
            if (change.table, "") in replayed.removed or change.action is Action.RENAME:
                continue
            if (change.table, change.new_name) in replayed.removed:
                continue
            kept = (name for name in change.columns if (change.table, name) not in replayed.removed)
            change = replace(change, columns=tuple(kept))
        catalog.apply(change)
    catalog.include(replayed)
    return catalog


@query(on_cycle=Catalog())
def schema(program: Program, is_apart: bool) -> Catalog:
    """What the product's queries can count on, or else those of tests and examples."""
    catalog = Catalog(_loose(program, is_apart=True) if is_apart else written_tables(program))
    catalog.include(schema(program, False) if is_apart else made(program))
    for table in model_tables(program, is_apart):
        name = table_key(table)
        is_whole = table.is_closed and (name in made(program).created or _is_made(program, table))
        columns = (*(column.name.lower() for column in table.columns), *[WILDCARD] * (not is_whole))
        catalog.apply(Change(Action.CREATE, name, table.location, columns))
        catalog.created[name] = table.location  # a model says more than its first migration
    return catalog


def model_tables(program: Program, is_apart: bool) -> Iterator[Table]:
    """The tables of the product's models, or of those in tests and examples."""
    for orm in orms(program):
        for table in orm.tables(program):
            module = program.project.module(table.location.path)
            if module and module.role is Role.MIGRATION:  # a picture of an earlier time
                continue
            if module and (module.role in APART) == is_apart:
                yield table


def table_key(table: Table) -> str:
    """Its name as a `Catalog` has it."""
    return table.name.lower().rpartition(".")[2].strip('"')


@query(on_cycle=True)
def creates_from_models(program: Program) -> bool:
    """Whether the product makes tables straight from its models, as `create_all` does.

    One that stamps a revision has made its tables in some other way than by migrations.
    """
    project = program.project
    for key in ("call:create_all", "use:create_all", "call:CreateTable", "call:stamp"):
        if any(scope.module.role not in APART for scope in project.scopes_with(key)):
            return True
    return any(
        scope.module.role not in APART and scope in scope.module.scopes_with("call:create")
        for key in ("use:__table__", "use:tables", "use:sorted_tables")
        for scope in project.scopes_with(key)
    )


def _is_made(program: Program, table: Table) -> bool:
    """Else the model may map only a part of a table that is made elsewhere."""
    is_migrated = any(tool.is_in_charge(program, table) is not None for tool in migrators(program))
    return table.is_managed and (is_migrated or creates_from_models(program))


def _loose(program: Program, *, is_apart: bool) -> Iterable[Change]:
    project = program.project
    modules: Iterable[Module] = filter(None, map(project.module, project.paths_with("ddl:*")))
    groups = [
        *(module_changes(program, each) for each in modules if (each.role in APART) == is_apart),
        *(
            file_changes(program, path)
            for path in sql_files(program)
            if (role_of_folder(path) in APART) == is_apart
        ),
    ]
    changes = [replace(change, is_sure=False) for group in groups for change in group]
    return sorted(changes, key=lambda change: change.action is Action.RENAME)

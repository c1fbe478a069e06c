"""The tables and columns that models declare, and that no migration creates."""

from collections.abc import Iterator

from smellscan.core.exemption import Reason
from smellscan.core.finding import Evidence
from smellscan.core.location import Location
from smellscan.dataflow.evaluate import WILDCARD, overlap
from smellscan.frameworks.migrations import migrators
from smellscan.frameworks.schema import Table
from smellscan.frameworks.sql import known
from smellscan.frameworks.sql.catalog import Catalog
from smellscan.frameworks.sql.declared import file_changes
from smellscan.frameworks.wiring import Doubted, Miswiring, Verdict
from smellscan.program.program import Program
from smellscan.program.store.roles import Role, role_of_folder
from smellscan.program.types.classes import known_ancestors

_LONGEST_NAME = 63  # a longer one is cut, as each database sees fit


class Spared(Reason):
    """Why a model may have its table without a migration that is seen to make it."""

    CREATED_FROM_MODELS = "created-from-models"
    UNREAD_MIGRATION = "unread-migration"


def unmigrated(program: Program) -> Iterator[Verdict]:
    """Of each model that is left to migrations, the table or the columns that they lack."""
    scripts = {path for path in known.sql_files(program) if role_of_folder(path) is Role.MIGRATION}
    paths = scripts | known.migration_paths(program)
    declared = known.model_tables(program, False) if paths else ()
    tables = [table for table in declared if table.is_managed and table.columns]
    if not tables:
        return
    made = known.made(program)
    begun = {*known.migrated(program).created}
    begun.update(change.table for path in scripts for change in file_changes(program, path))
    families = {
        kin for table in tables if known.table_key(table) in begun for kin in _kin(program, table)
    }
    is_read = not any(
        history.is_open for tool in migrators(program) for history in tool.histories(program)
    )
    # What is altered and never created was there before the first migration, and more may be.
    is_late = any(WILDCARD not in name for name in made.columns.keys() - made.created.keys())
    for table in tables:
        claims = {tool.is_in_charge(program, table) for tool in migrators(program)} - {None}
        if not (any(claims) if claims else families & _kin(program, table)):
            continue
        name = known.table_key(table)
        if name in made.created and claims and table.model is None:
            continue  # a link table's columns are the framework's business
        for column, location, may_be_there in _absent(made, name, table):
            if not claims and known.creates_from_models(program):
                yield Doubted(Spared.CREATED_FROM_MODELS, location)
            elif may_be_there or not is_read or (is_late and not column and not claims):
                yield Doubted(Spared.UNREAD_MIGRATION, location)
            else:
                yield _lacking(program, name, column, location)


def _absent(made: Catalog, name: str, table: Table) -> Iterator[tuple[str, Location, bool]]:
    """Each column, or "" for the table, with whether something unread may create it."""
    if name not in made.created:
        yield "", table.location, made.may_have(name) or len(name) > _LONGEST_NAME
        return
    columns = made.columns_of(name)
    for column in table.columns:
        if (key := column.name.lower()) not in columns:
            yield key, column.location, overlap([key], columns)


def _kin(program: Program, table: Table) -> set[object]:
    """What models of one database share: a registry, a file, or a base class of the project's."""
    if table.registry:
        return {table.registry}
    bases = known_ancestors(program, table.model) if table.model else ()
    return {table.location.path, *(base for base in bases if base.module.in_project)}


def _lacking(program: Program, table: str, column: str, location: Location) -> Miswiring:
    made = known.made(program)
    evidence = [
        Evidence(text, place)
        for text, place in (
            ("the table is created here", made.created.get(table)),
            ("this migration takes it away", made.removed.get((table, column))),
        )
        if place
    ]
    subject = f"{table}.{column}" if column else table
    return Miswiring(
        message=f"no migration creates the {'column' if column else 'table'} `{subject}`",
        location=location,
        subject=subject,
        evidence=tuple(evidence),
        help="add a migration, or a database that is built from them will not fit the model",
        is_certain=False,
    )

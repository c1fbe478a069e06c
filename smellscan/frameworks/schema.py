"""Tables and columns, whichever ORM, migration or DDL declares them."""

from collections.abc import Iterable, Iterator
from enum import StrEnum

from msgspec import Struct

from smellscan.core.location import Location
from smellscan.facts.values import Id
from smellscan.frameworks.wiring import Verdict
from smellscan.program.framework import models_in_use
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.makers import ClassMaker


class Kind(StrEnum):
    """What a column holds."""

    TEXT = "text"
    INTEGER = "integer"
    FLOAT = "float"
    DECIMAL = "decimal"
    BOOLEAN = "boolean"
    DATE = "date"
    DATETIME = "datetime"
    JSON = "json"
    OTHER = "other"  # also where it is not known, or a custom type converts it


class Column(Struct, frozen=True, kw_only=True):
    """One column. None stands for what is not known."""

    name: str  # in the database
    location: Location
    kind: Kind = Kind.OTHER
    is_reference: bool = False  # its attribute takes a row, or the key of one
    is_nullable: bool | None = None
    is_aware: bool | None = None  # whether a datetime that is loaded from it has a time zone


class Table(Struct, frozen=True, kw_only=True):
    """One declaration of a table. Others may add to it."""

    name: str  # in the database
    location: Location
    columns: tuple[Column, ...]
    is_closed: bool = True  # else it may have columns that cannot be read
    model: Scope | None = None  # the class that maps it
    is_managed: bool = True  # the project's own migrations are meant to create it
    registry: object = None  # what it is registered on, if no model or migrator is given that


class Orm(ClassMaker):
    """A framework that maps classes to tables."""

    def tables(self, program: Program) -> Iterable[Table]:
        """Those that the project's models declare, link tables included."""
        return ()

    def column(self, program: Program, cls: Scope, name: str) -> Column | None:
        """The column behind an attribute, if the class is one of its models."""
        return None

    def uses_time_zones(self, program: Program) -> bool | None:
        """Whether its settings make its own clock give aware datetimes."""
        return None

    def is_criterion(self, program: Program, scope: Scope, value_id: Id) -> bool:
        """Whether a value is a column or a condition for the database, with no truth in Python."""
        return False

    def check_fields(self, program: Program, module: Module) -> Iterable[Verdict]:
        """The fields, lookups and relations that a module names, and that are not there."""
        return ()

    def check_models(self, program: Program) -> Iterable[Verdict]:
        """The same, for the uses that are found from a model. Most edits make this stale."""
        return ()


def orms(program: Program) -> Iterator[Orm]:
    """Those that the project uses."""
    return (model for model in models_in_use(program) if isinstance(model, Orm))

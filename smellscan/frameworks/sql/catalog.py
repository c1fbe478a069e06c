"""The tables and columns that a series of changes leaves behind.

Names are in lower case. One that holds `WILDCARD` stands for any that it may match.
"""

from collections.abc import Iterable
from enum import Enum, auto

from msgspec import Struct

from smellscan.core.location import Location
from smellscan.dataflow.evaluate import WILDCARD, overlap


class Action(Enum):
    """What a change does."""

    CREATE = auto()
    ADD = auto()
    DROP_COLUMN = auto()
    RENAME_COLUMN = auto()
    DROP = auto()
    RENAME = auto()


class Change(Struct, frozen=True):
    """One change to one table."""

    action: Action
    table: str
    location: Location
    columns: tuple[str, ...] = ()
    new_name: str = ""
    is_sure: bool = True  # else it may not happen, so it takes nothing away


class Catalog:
    """A schema. Whoever builds one may `apply` changes; once shared it is only read."""

    def __init__(self, changes: Iterable[Change] = ()) -> None:
        self.created: dict[str, Location] = {}
        self.columns: dict[str, set[str]] = {}  # also of tables that are not seen to be created
        self.removed: dict[tuple[str, str], Location] = {}  # by table and column, or table and ""
        for change in changes:
            self.apply(change)

    def apply(self, change: Change) -> None:
        """Make one change."""
        action, table, place = change.action, change.table, change.location
        columns = self.columns.setdefault(table, set())
        is_sure = change.is_sure and WILDCARD not in table
        if action is Action.CREATE:
            self.created.setdefault(table, place)
            # What is created under an unknown name is taken for a table that has no other maker.
            columns.update(() if WILDCARD in table else change.columns)
        elif action is Action.ADD:
            columns.update(change.columns)
        elif action in (Action.DROP_COLUMN, Action.RENAME_COLUMN):
            for name in change.columns if is_sure else ():
                columns.discard(name)
                self.removed[table, name] = place
            columns.update(filter(None, [change.new_name]))
        else:
            if action is Action.RENAME:
                inherited = columns if table in self.created else {WILDCARD}
                self.apply(Change(Action.CREATE, change.new_name, place, tuple(inherited)))
            if is_sure and table != change.new_name:
                self.created.pop(table, None)
                self.removed |= {(table, name): place for name in ("", *self.columns.pop(table))}

    def include(self, other: "Catalog") -> None:
        """Add all that another has."""
        self.created = other.created | self.created
        self.removed = other.removed | self.removed
        for table, columns in other.columns.items():
            self.columns.setdefault(table, set()).update(columns)

    def columns_of(self, table: str) -> frozenset[str]:
        """Its own, and those that are added to a table whose name is not known."""
        found = set(self.columns.get(table, ()))
        for pattern, columns in self.columns.items():
            if WILDCARD in pattern and overlap([table], frozenset([pattern])):
                found |= columns
        return frozenset(found)

    def may_have(self, table: str) -> bool:
        """Whether it is created, or one whose name is not known may be it."""
        return overlap([table], frozenset(self.created))

"""The shape of `rules/knowledge/units.toml`."""

from typing import ClassVar

from smellscan.conventions.units.scales import Unit
from smellscan.conventions.words import Words
from smellscan.core.knowledge import Entry, Table


class GuardedSuffixes(Entry, frozen=True):
    """Suffixes with other meanings, which count only in a name that holds one of `after`."""

    suffixes: dict[str, Unit]
    after: frozenset[str]


class Calls(Entry, frozen=True):
    """What functions and methods of any library do with units, by their last name."""

    choose: frozenset[str]
    compare: frozenset[str]
    keep_argument: frozenset[str]
    keep_receiver: frozenset[str]
    lookups: frozenset[str]
    indifferent: frozenset[str]
    dates: frozenset[str]
    give_bytes: frozenset[str]


class Units(Table, frozen=True):
    """The words that state a unit."""

    table_name: ClassVar[str] = "units"

    words: dict[str, Unit]
    suffixes: dict[str, Unit]
    guarded: list[GuardedSuffixes]
    counted: dict[str, Unit]
    weak: Words
    followers: Words
    counts: Words
    money: Words
    wholes: Words
    sums: Words
    averages: Words
    options: Words
    calls: Calls

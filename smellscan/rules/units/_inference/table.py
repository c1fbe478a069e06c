"""The shape of `rules/knowledge/units.toml` and `rules/knowledge/unit-apis.toml`."""

from typing import Annotated, ClassVar

from msgspec import Meta, field

from smellscan.conventions.words import Words
from smellscan.core.knowledge import Entry, Table
from smellscan.rules.units._inference.scales import Unit

# "timeout" is a keyword, "timeout@1" may also be second by position, and "@0" is only positional.
ParameterKey = Annotated[str, Meta(pattern=r"^(\w+|\w*@\d+)$")]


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
    weak: Words
    followers: Words
    counts: Words
    money: Words
    wholes: Words
    sums: Words
    averages: Words
    calls: Calls


class KnownCalls(Entry, frozen=True):
    """Functions or methods that take or return the same units."""

    owners: tuple[str, ...]
    names: tuple[str, ...]
    takes: dict[ParameterKey, Unit] = field(default_factory=dict)
    returns: Unit | None = None
    receivers: frozenset[str] = frozenset()
    unit_argument: ParameterKey | None = None
    integer: bool = False


class KnownAttributes(Entry, frozen=True):
    """Attributes, or keys, of a class's instances or of a function's result."""

    owners: tuple[str, ...]
    names: tuple[str, ...]
    unit: Unit


class KnownNames(Entry, frozen=True):
    """Settings, headers and keys whose whole name implies a unit."""

    names: tuple[str, ...]
    unit: Unit
    imports: tuple[str, ...] = ()


class UnitApis(Table, frozen=True):
    """The units of library APIs."""

    table_name: ClassVar[str] = "unit-apis"

    calls: list[KnownCalls]
    attributes: list[KnownAttributes]
    names: list[KnownNames]

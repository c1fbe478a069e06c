"""The shape of `rules/knowledge/unit-apis.toml`."""

from typing import Annotated, ClassVar

from msgspec import Meta, field

from smellscan.conventions.units.scales import Unit
from smellscan.core.knowledge import Entry, Table

# "timeout" is a keyword, "timeout@1" may also be second by position, and "@0" is only positional.
ParameterKey = Annotated[str, Meta(pattern=r"^(\w+|\w*@\d+)$")]


class KnownCalls(Entry, frozen=True):
    """Functions or methods that take or return the same units."""

    owners: tuple[str, ...]
    names: tuple[str, ...]
    takes: dict[ParameterKey, Unit] = field(default_factory=dict)
    returns: Unit | None = None
    receivers: frozenset[str] = frozenset()
    unit_argument: ParameterKey | None = None
    options: dict[str, Unit] = field(default_factory=dict)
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
    beside: tuple[str, ...] = ()


class Hints(Entry, frozen=True):
    """Names that only suggest a unit, and the functions against which that counts."""

    into: tuple[str, ...]
    names: dict[str, Unit]
    keys: dict[str, Unit] = field(default_factory=dict)
    witness_above: float | None = None


class UnitApis(Table, frozen=True):
    """The units of library APIs."""

    table_name: ClassVar[str] = "unit-apis"

    calls: list[KnownCalls]
    attributes: list[KnownAttributes]
    names: list[KnownNames]
    hints: list[Hints]

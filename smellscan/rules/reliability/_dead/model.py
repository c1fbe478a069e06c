"""What the kinds of dead logic share."""

from typing import ClassVar

from msgspec import Struct

from smellscan.core.exemption import Reason
from smellscan.core.finding import Evidence
from smellscan.core.knowledge import Table
from smellscan.core.location import Location


class DeadLogic(Table, frozen=True):
    """See `rules/knowledge/dead-logic.toml`."""

    table_name: ClassVar[str] = "dead-logic"

    retriers: frozenset[str]
    criteria_takers: tuple[str, ...]
    statuses: frozenset[str]
    exits: frozenset[str]
    fixed: dict[str, int]


class Spared(Reason):
    """See the rule's page."""

    DEFENSIVE = "defensive"
    JUMP = "jump"


class Dead(Struct, frozen=True):
    """Logic that cannot take effect."""

    location: Location
    message: str
    help: str
    evidence: tuple[Evidence, ...] = ()
    spared: Spared | None = None

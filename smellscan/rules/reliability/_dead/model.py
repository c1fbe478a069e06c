"""What each kind of dead logic is reported as."""

from msgspec import Struct

from smellscan.core.exemption import Reason
from smellscan.core.finding import Evidence
from smellscan.core.location import Location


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

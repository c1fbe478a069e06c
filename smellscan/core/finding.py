"""A defect, with its proof."""

from enum import StrEnum

from msgspec import Struct

from smellscan.core.advice import Group, Part
from smellscan.core.location import Location
from smellscan.core.repair import Repair


class Level(StrEnum):
    """How sure and how bad a finding is."""

    NOTE = "note"
    WARNING = "warning"
    ERROR = "error"

    @property
    def rank(self) -> int:
        """Higher is more severe."""
        return _RANKS[self]


_RANKS = {Level.NOTE: 0, Level.WARNING: 1, Level.ERROR: 2}


class Evidence(Struct, frozen=True):
    """One step of the proof. Renderers add the location, so the text does not repeat it."""

    text: str
    location: Location | None = None
    extent: Location | None = None  # a block worth showing whole, such as one copy of a clone


class Finding(Struct, frozen=True, kw_only=True):
    """One defect."""

    rule: str
    level: Level
    message: str  # one sentence that stands alone
    location: Location
    evidence: tuple[Evidence, ...] = ()
    trace: tuple[Evidence, ...] = ()  # the path of a value, from its origin to `location`
    help: str = ""
    reproduce: str = ""  # Python source, on one line, that fails in the same way
    confirmed: bool = False  # `reproduce` was run, and failed
    repair: Repair | None = None
    extent: Location | None = None  # the whole block, where `location` is only its head
    symbol: str = ""  # the enclosing function or class
    subject: str = ""  # what is wrong, in words that survive reformatting and small edits
    size: int = 0  # the statements of what is too large; enough growth makes a known finding new
    parts: tuple[Part, ...] = ()
    groups: tuple[Group, ...] = ()
    fingerprint: str = ""  # set by the engine

    def sort_key(self) -> tuple[Location, str, str]:
        """Order by place, then rule, then message."""
        return self.location, self.rule, self.message

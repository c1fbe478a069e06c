"""Places that meet a rule's criterion and are spared all the same."""

from enum import StrEnum

from msgspec import Struct

from smellscan.core.location import Location

PREVIEW = "preview"  # the reason for a weaker finding that was not asked for


class Reason(StrEnum):
    """The base of the names of exemptions.

    Each member needs a line on the page of every rule that uses it, and a fixture.
    """


class Exemption(Struct, frozen=True, array_like=True):
    """One place that a rule spared."""

    location: Location
    rule: str
    reason: str  # a Reason's value

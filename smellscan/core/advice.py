"""How to divide a function or a class, as data. docs/output.md describes each field."""

from typing import Literal

from msgspec import Struct

from smellscan.core.location import Location


class Part(Struct, frozen=True, kw_only=True):
    """Whole lines of a function that can become a function beside it."""

    location: Location
    statements: int
    inputs: tuple[str, ...]
    imports: tuple[str, ...]  # names that the long function imports, and the part must too
    outputs: tuple[str, ...]
    returns: Literal["never", "sometimes", "always"]  # whether it ends the long function
    exits: tuple[int, ...]  # the lines of its `return` statements
    continues: tuple[int, ...]  # those of the `continue` statements that become its own `return`
    awaits: bool
    yields: bool


class Member(Struct, frozen=True):
    """A method of a class, or of one of its mixins."""

    name: str
    location: Location


class Crossing(Struct, frozen=True):
    """A use, through `self`, of a method that is not in the caller's group."""

    caller: str
    callee: str


class Group(Struct, frozen=True, kw_only=True):
    """Methods that belong in one class."""

    stays: bool  # these remain in the class that is divided
    methods: tuple[Member, ...]
    statements: int
    required: tuple[str, ...]  # those of them that a base class declares
    fields: tuple[str, ...]  # used by no other group
    shared_fields: tuple[str, ...]
    calls: tuple[Crossing, ...]

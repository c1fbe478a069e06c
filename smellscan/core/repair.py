"""What to change to mend a finding, as data. The `fixes` layer applies it."""

from msgspec import Struct

from smellscan.core.location import Location


class Replace(Struct, frozen=True, tag="replace"):
    """Put `text` in place of a range. Its later lines get the indentation of the first."""

    location: Location
    text: str


class Wrap(Struct, frozen=True, tag="wrap"):
    """Put text around the expression at a range, in parentheses where precedence needs them."""

    location: Location
    before: str = ""
    after: str = ""


class AddImport(Struct, frozen=True, tag="add-import"):
    """Make `import module`, or `from module import name`, available in the finding's file."""

    module: str
    name: str = ""


Edit = Replace | Wrap | AddImport


class Repair(Struct, frozen=True):
    """Edits to the finding's own file, applied together or not at all."""

    title: str
    edits: tuple[Edit, ...]
    safe: bool = False  # keeps behaviour, or applies an exact documented rename

"""The shape of the knowledge table about calls."""

from typing import ClassVar

from smellscan.core.knowledge import Entry, Table


class Consumer(Entry, frozen=True):
    """Functions that find out by reflection what to do with their `**kwargs`."""

    functions: list[str]
    reason: str
    setters: tuple[str, ...] = ()  # classes: each `set_NAME` method, or alias of one, is a keyword
    signatures: tuple[str, ...] = ()  # functions and classes whose named parameters are keywords
    constructors_in: tuple[str, ...] = ()  # packages: so are those of any constructor there
    also: tuple[str, ...] = ()
    opened_by: tuple[str, ...] = ()  # keywords that let any other through


class Replacement(Entry, frozen=True):
    """A parameter that is gone, or that is often borrowed from another library."""

    functions: list[str]
    keyword: str
    renamed_to: str = ""  # only for an exact, documented rename
    advice: str = ""


class CallsTable(Table, frozen=True):
    """See `rules/knowledge/calls.toml`."""

    table_name: ClassVar[str] = "calls"

    transparent_decorators: list[str]
    keyword_decorators: dict[str, list[str]]
    consumers: list[Consumer]
    replacements: list[Replacement]

"""The calls that run text in another language, as the knowledge tables list them."""

from collections.abc import Iterable
from typing import ClassVar, Literal

from smellscan.core.knowledge import Entry, Regex, Table
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.tracking import query


class Sink(Entry, frozen=True):
    """Calls that run one of their arguments."""

    calls: tuple[str, ...] = ()  # dotted names; `*.name` for that method of anything
    methods: tuple[str, ...] = ()  # of a driver's object, or of anything given text that fits
    driver: str = ""  # the one package in which those methods run text, if they are not general
    argument: int = 0
    keywords: tuple[str, ...] = ()
    form: Literal["text", "fragment", "arguments", "words"] = "text"


class Cleaning(Table, frozen=True):
    """The calls at which a search stops."""

    sanitizers: frozenset[str]
    sanitizer_words: Regex  # a pattern for the names of others


class Language(Cleaning, frozen=True):
    """What runs text in one language, and what makes a value fit to be part of it."""

    sinks: tuple[Sink, ...]
    task_runners: frozenset[str]  # packages whose users set variables to steer the text
    confining_methods: frozenset[str]  # those that limit what a connection will run
    drivers: dict[str, str]  # package to its placeholder
    receivers: Regex  # a pattern for `object.method`, where the object's class is not known
    statement: Regex  # a pattern for text that is in this language
    fragment: Regex  # one for text that may be part of a statement
    value_position: Regex  # one for the end of the text that comes before a value
    whole_names: Regex  # one for parameters that are there to take a statement
    described_as_syntax: Regex  # one for their descriptions, and for those that take a clause
    condition_position: Regex  # one that captures the keyword just before a whole condition
    setting: Regex  # one for the start of a statement that configures the session
    statement_position: Regex  # one for the end of the text before a whole statement

    def driver_among(self, names: Iterable[str]) -> str:
        """The package of the first of some dotted names that belongs to a driver; else empty."""
        packages = (name.partition(".")[0].lstrip("_") for name in sorted(names))
        return next((package for package in packages if package in self.drivers), "")


class Sql(Language, frozen=True):
    """SQL."""

    table_name: ClassVar[str] = "sql"

    vetting: Regex  # a pattern for `function(text`, where a call looks at the kind of a statement
    migration: Regex  # one for the start of a statement that alters or indexes a table
    dialects: dict[str, str]  # driver to sqlglot's name for what its database speaks
    schema_errors: tuple[str, ...]  # what drivers raise for a missing table or column
    table_writers: dict[str, int]  # methods that give a table columns, to their fewest arguments


@query(on_cycle={})
def sinks_by_key(program: Program, language: type[Language]) -> dict[str, list[Sink]]:
    """The table's entries, by the index key of each spelling of their calls."""
    found: dict[str, list[Sink]] = {}
    for sink in program.knowledge.load(language).sinks:
        names = [name for call in sink.calls for name in spellings(program, call.split(".")[-1])]
        for name in dict.fromkeys((*names, *sink.methods)):
            found.setdefault("call:" + name, []).append(sink)
    return found

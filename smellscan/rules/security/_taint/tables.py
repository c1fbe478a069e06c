"""The shapes of the knowledge tables for string flow."""

from typing import ClassVar, Literal

from smellscan.core.knowledge import Entry, Regex, Table

SourceKind = Literal["request", "tool", "file", "environment", "command-line"]
Names = frozenset[str]


class Requests(Entry, frozen=True):
    """Objects that stand for an incoming request."""

    classes: Names
    variables: Names  # what one is called where its type is not known
    members: Names  # those that the client fills
    markers: Names
    injectors: Names
    framework_parameters: Names


class Flow(Table, frozen=True):
    """Where outside text comes from, and what carries it along."""

    table_name: ClassVar[str] = "flow"

    sources: dict[SourceKind, tuple[str, ...]]
    decorators: dict[SourceKind, Names]
    requests: Requests
    carriers: Names
    codecs: dict[str, str]
    carrying_methods: Names
    harmless_types: Names
    harmless_converters: Names
    strict_predicates: Names
    command_line_packages: Names
    settings_readers: Names
    outside_variables: Regex
    shipped_files: Regex
    validators: Regex
    deferring: dict[str, int]


class Sink(Entry, frozen=True):
    """Calls that run one of their arguments."""

    calls: tuple[str, ...] = ()  # dotted names; `*.name` for that method of anything
    methods: tuple[str, ...] = ()  # of a driver's object, or of anything given text that fits
    argument: int = 0
    keywords: tuple[str, ...] = ()
    form: Literal["text", "fragment", "arguments", "words"] = "text"


class Cleaning(Table, frozen=True):
    """The calls at which a search stops."""

    sanitizers: Names
    sanitizer_words: Regex  # a pattern for the names of others


class Language(Cleaning, frozen=True):
    """What runs text in one language, and what makes a value fit to be part of it."""

    sinks: tuple[Sink, ...]
    task_runners: Names  # packages whose users set variables to steer the text
    confining_methods: Names  # those that limit what a connection will run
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


class Sql(Language, frozen=True):
    """SQL."""

    table_name: ClassVar[str] = "sql"


class Shell(Language, frozen=True):
    """Shell commands."""

    table_name: ClassVar[str] = "shell"

    shells: Names
    script_flag: Regex
    remote_shells: dict[str, str]  # program to the letters of its options that take a value

"""The shapes of the knowledge tables for string flow."""

from typing import ClassVar, Literal

from smellscan.core.knowledge import Entry, Regex, Table
from smellscan.dataflow.sinks import Language

SourceKind = Literal["request", "tool", "file", "environment", "command-line"]
Names = frozenset[str]


class Requests(Entry, frozen=True):
    """Objects that stand for an incoming request."""

    classes: Names
    variables: Names  # what one is called where its type is not known
    members: Names  # those that the client fills
    event_keys: Names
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
    settings_files: Regex
    outside_variables: Regex
    shipped_files: Regex
    validators: Regex
    deferring: dict[str, int]


class Shell(Language, frozen=True):
    """Shell commands."""

    table_name: ClassVar[str] = "shell"

    shells: Names
    script_flag: Regex
    path_names: Regex
    remote_shells: dict[str, str]  # program to the letters of its options that take a value

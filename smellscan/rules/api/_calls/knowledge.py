"""The shapes of the knowledge tables about calls."""

from typing import ClassVar

from smellscan.core.knowledge import NO_REGEX, Entry, Regex, Table


class Consumer(Entry, frozen=True):
    """Functions that find out by reflection what to do with their `**kwargs`."""

    functions: list[str]
    reason: str
    setters: tuple[str, ...] = ()  # classes: each `set_NAME` method, or alias of one, is a keyword
    signatures: tuple[str, ...] = ()  # functions and classes whose named parameters are keywords
    constructors_in: tuple[str, ...] = ()  # packages: so are those of any constructor there
    also: tuple[str, ...] = ()
    receiver_methods: tuple[str, ...] = ()  # the parameters of these methods of `self` are too
    pattern: Regex = NO_REGEX  # a regular expression for further keywords
    refuses_only: tuple[str, ...] = ()  # any other keyword is accepted
    overridden_by: tuple[str, ...] = ()  # members by which a subclass may take further keywords
    opened_by: tuple[str, ...] = ()  # keywords that let any other through
    opened_by_object: tuple[str, ...] = ()  # those that do so unless they are given a string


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
    loose_stubs: list[str]
    replaced_packages: list[str]
    warning_checks: frozenset[str]
    need_the_result: frozenset[str]
    compiled_constructors: dict[str, list[str]]
    workers: frozenset[str]
    schedulers: dict[str, int]
    log_calls: dict[str, int]
    log_record_keys: frozenset[str]
    missing_advice: dict[str, str]
    stub_gaps: dict[str, list[str]]
    consumers: list[Consumer]
    replacements: list[Replacement]


class Options(Entry, frozen=True):
    """The strings that a parameter accepts."""

    functions: list[str]
    parameters: list[str]
    values: list[str]
    pattern: Regex = NO_REGEX  # a regular expression for further values
    ignores_case: bool = False
    extended_by: tuple[str, ...] = ()  # functions by which a project adds values
    quoted_in: tuple[str, ...] = ()  # modules: each word that one of them quotes is a value
    defined_in: tuple[str, ...] = ()  # a value that the source of one of these quotes is valid too


class OptionsTable(Table, frozen=True):
    """See `rules/knowledge/options.toml`."""

    table_name: ClassVar[str] = "options"

    membership_checks: list[str]
    choosing_parameters: Regex
    options: list[Options]

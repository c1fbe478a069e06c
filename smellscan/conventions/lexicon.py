"""The shape of `rules/knowledge/lexicon.toml`, which says what each list is."""

from typing import ClassVar

from smellscan.conventions.words import Phrases, Words
from smellscan.core.knowledge import Entry, Table
from smellscan.program.program import Program


class Failures(Entry, frozen=True):
    """How code speaks of a failure that it absorbs."""

    deliberate: Phrases
    fallback: Phrases
    condition: Phrases
    outcome: Phrases
    promising_names: Phrases
    cause: Phrases
    failed: Phrases
    notice: Phrases
    cleaning: Words
    also_business: Words
    around_cleaning: Words
    probing: Words
    saving: Words
    idle: Words


class StandIns(Entry, frozen=True):
    """How a function promises work, and admits to not doing it."""

    admission: Phrases
    weak_admission: Phrases
    not_needed: Phrases
    extension_point: Phrases
    dry_run: Phrases
    refusal: Phrases
    made_up: Words
    inert: Words
    effect_verbs: Words
    check_verbs: Words
    fetch_verbs: Words
    measure_verbs: Words
    transform_verbs: Words
    texts: Words
    random_by_nature: Words
    success: Words


class Parameters(Entry, frozen=True):
    """How a docstring explains a parameter that is not read."""

    unused: Phrases
    hook: Phrases


class Records(Entry, frozen=True):
    """How records are parsed and saved."""

    parsed: Words
    zero_is_natural: Words
    saving: Words
    creating: Words
    append_only: Words
    replaces: Phrases
    appends: Phrases


class Requests(Entry, frozen=True):
    """How requests are ordered, repeated and paged."""

    in_order: Words
    delivering: Phrases
    reading_verbs: Words
    at_least_once: Words
    paced: Phrases
    idempotency_key: Phrases
    page_marker: Phrases


class Design(Entry, frozen=True):
    """What the names of classes and methods say of their part."""

    filler: Words
    set_up: Words
    flavours: Words
    invitation: Phrases
    retired: Phrases


class Quantities(Entry, frozen=True):
    """Words that change what a unit beside them means."""

    not_before: Words
    flags: Words
    rates: Words
    differences: Words
    takers: Words
    neither: Words
    singulars: Words
    shares: Words
    amounts: Words
    not_amounts: Words
    not_plain: Phrases


class Lexicon(Table, frozen=True):
    """The words and phrases that rules look for in names, comments and docstrings."""

    table_name: ClassVar[str] = "lexicon"

    failures: Failures
    stand_ins: StandIns
    parameters: Parameters
    records: Records
    requests: Requests
    design: Design
    quantities: Quantities


def lexicon(program: Program) -> Lexicon:
    """The table, with the user's words."""
    return program.knowledge.load(Lexicon)

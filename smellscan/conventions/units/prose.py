"""The unit that a docstring, a help text, a comment or a label states."""

import re
from collections.abc import Iterable
from functools import lru_cache

from smellscan.conventions.docstrings import (
    RESULT,
    docstring_of,
    entries_in,
    sentences_of,
    summary_of,
)
from smellscan.conventions.units.names import Vocabulary, any_of, vocabulary
from smellscan.conventions.units.scales import Unit, unit_after
from smellscan.conventions.words import Words, has_word, says, words_of
from smellscan.core.patterns import regex
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_PHRASE = regex(r"(?:\b[Ii]n|\b[Nn]umber of|\b[Aa]s an?) (?:degrees )?(\w+)|[(\[](\w+|%)[)\]]")
_LABEL = regex(r"( ?%| ?°?[A-Za-z]+)(?![\w/=-]| per )")
_QUANTITY = regex(r"(?<![\w.,=-])(\d+(?:\.\d+)?)[ -]?([A-Za-z]+)\b")
_OF_RESULT = regex(
    r"(?:^(?:Return|The |(?:Get|Calculate|Compute|Measure|Estimate)s? )"
    r"|(?:, |and )return(?:s|ing)? ).*"
)
_OF_ARGUMENT = regex(r"Sets? the ")


def marked_unit(names: Vocabulary, text: str) -> Unit | None:
    """The unit in a short note: "ms", "unit: ms", or a description."""
    return names.word_unit(re.sub(r"^units?\s*[:=]", "", text)) or described_unit(names, text)


def commented_unit(
    names: Vocabulary, text: str, amount: float | None, *, is_product: bool
) -> Unit | None:
    """The unit of a constant, by its comment. `300  # 5 minutes` is in seconds.

    Beside a product, as in `5 * 60  # minutes`, a bare unit may be that of one factor.
    """
    quantities = [
        (float(count), unit)
        for count, word in _QUANTITY.findall(text)
        if (unit := names.table.counted.get(word.lower()) or names.plain.get(word.lower()))
    ]
    if not quantities:
        return None if is_product or len(text) < 2 else marked_unit(names, text)
    found = {
        unit_after(unit, amount / count) if amount and count else None for count, unit in quantities
    }
    unit = found.pop() if len(found) == 1 and not says(text, names.context.not_plain) else None
    return unit if unit and unit.dimension in ("time", "size") and unit is not Unit.BITS else None


def speaks_of(names: Vocabulary, scope: Scope, unit: Unit, but_for: Words) -> bool:
    """Whether a docstring names a unit, other than in a sentence that holds one of some words."""
    return any(
        unit in map(names.plain.get, words_of(sentence)) and not has_word(sentence, but_for)
        for sentence in sentences_of(scope)
    )


def labelled_unit(names: Vocabulary, before: str, after: str) -> Unit | None:
    """The unit that the text around a number shows it in."""
    label = _LABEL.match(after)
    if label is None:
        return Unit.DOLLARS if before.endswith("$") else None
    word = label[1].strip()
    is_plain = word == "%" or word[0] == "°" or names.unit("size_" + word.lower())
    return names.word_unit(word) if is_plain and word not in ("ratio", "Mb") else None


def documented_units(program: Program, scope: Scope) -> dict[str, Unit]:
    """The unit of each parameter or field that a docstring gives one, and of `RESULT`."""
    text = docstring_of(scope)
    if not text or not _unit_phrase(vocabulary(program)).search(text):
        return {}
    return _documented_units(program, scope)


@lru_cache(maxsize=4)
def _unit_phrase(names: Vocabulary) -> re.Pattern[str]:
    """What a docstring must hold to be worth parsing: a unit after "in", "of", a colon or so."""
    words = [word for word in (*names.table.words, *names.table.suffixes) if len(word) > 1]
    any_word = any_of(form for word in words for form in (word, word.title(), word.upper()))
    return re.compile(rf"[ (\[](?:(?<=[(\[])|(?<=[:`*a] )|(?<=[Ii]n )|(?<=of )){any_word}\b")


@query(on_cycle={})
def _documented_units(program: Program, scope: Scope) -> dict[str, Unit]:
    names, text = vocabulary(program), scope.header.docstring
    entries = [(entry.name, entry.text) for entry in entries_in(text)]
    summary = summary_of(scope)
    parameters = [each.name for each in scope.header.parameters[bool(scope.receiver) :]]
    for name in parameters:
        is_quoted = f"{name}`" in text or f"{name}*" in text  # spares compiling the pattern
        pattern = rf"[`*]{name}[`*]+ (?:is )?(?:in )?(\w+)(?! per)"
        if is_quoted and (inline := re.search(pattern, text)):
            entries.append((name, "in " + inline[1]))
    if (result := _OF_RESULT.search(summary)) and set(parameters).isdisjoint(words_of(result[0])):
        entries.append((RESULT, result[0]))
    elif len(parameters) == 1 and _OF_ARGUMENT.match(summary):
        entries.append((parameters[0], summary))
    elif "property" in scope.decorator_names:
        entries.append((RESULT, summary))
    found: dict[str, Unit] = {}
    for name, description in entries:
        unit = described_unit(names, description)
        if unit and not _is_loose_share(names, name, description):
            found.setdefault(name, unit)
    return found


def _is_loose_share(names: Vocabulary, name: str, description: str) -> bool:
    """`error_rate: Percentage of calls that failed` is written of fractions just as often."""
    is_share = not names.context.shares.isdisjoint(words_of(name)[-1:])
    is_loose = "percentage of" in description.lower()
    return is_share and is_loose and not re.search(r"%|100", description)


def _mentioned(names: Vocabulary, text: str) -> list[Unit]:
    found = (phrase.lower() or bracketed.lower() for phrase, bracketed in _PHRASE.findall(text))
    table = names.table
    units = (table.words.get(word) or (word[1:] and table.suffixes.get(word)) for word in found)
    return [unit for unit in units if unit]


def described_unit(names: Vocabulary, text: str) -> Unit | None:
    """The unit in a description that names just one, and no alternative to it."""
    text = " ".join(text.split())
    first = names.table.words.get(text.partition(" ")[0].lower())
    units = _mentioned(names, text) or ([first] if first else [])
    spoken = {names.table.words.get(word) for word in re.findall(r"[a-z]+", text.lower())}
    sentence = next((part for part in text.split(". ") if _mentioned(names, part)), text)
    if says(sentence, names.context.not_plain) or len((spoken | set(units)) - {None}) != 1:
        return None
    is_fraction = units == [Unit.PERCENT] and re.search(r"\b0?\.\d|\b0 ?(-|to|and) ?1\b", text)
    return None if is_fraction else only_unit(units)


def only_unit(units: Iterable[Unit | None]) -> Unit | None:
    """The one unit that some sources agree on."""
    found = {unit for unit in units if unit}
    return found.pop() if len(found) == 1 else None

"""Units that annotations and docstrings declare."""

import re
import sys
from collections.abc import Iterable
from functools import lru_cache

from smellscan.conventions.docstrings import RESULT, docstring_of, entries_in, summary_of
from smellscan.conventions.words import says, words_of
from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.imports import imported_module
from smellscan.program.names.resolution import Binding, Symbols, follow_binding, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query
from smellscan.rules.units._inference.forms import name_of
from smellscan.rules.units._inference.naming import Vocabulary, any_of, vocabulary
from smellscan.rules.units._inference.scales import Unit

_PHRASE = regex(r"(?:\b[Ii]n|\b[Nn]umber of|\b[Aa]s an?) (?:degrees )?(\w+)|[(\[](\w+|%)[)\]]")
_DESCRIBING_KEYWORDS = ("unit", "units", "description", "help", "help_text", "doc")


@query(on_cycle=None)
def annotated_unit(program: Program, scope: Scope, annotation: Id) -> Unit | None:
    """The unit in `Annotated[float, "ms"]`, or of a `NewType` or an alias."""
    value = scope.values[annotation] if annotation != NONE else None
    names = vocabulary(program)
    if type(value) is v.Binary:
        return _only(annotated_unit(program, scope, side) for side in (value.left, value.right))
    if type(value) is v.Subscript:
        items = scope.get(value.index, v.Display)
        head = scope.last_name(value.base)
        if head == "Annotated" and items and items.items:
            marked = _only(marker_unit(names, scope, marker) for marker in items.items[1:])
            return marked or annotated_unit(program, scope, items.items[0])
        is_wrapper = head in ("Optional", "Final", "ClassVar", "Mapped", "list", "List", "Sequence")
        return annotated_unit(program, scope, value.index) if is_wrapper else None
    if type(value) is v.Attr and value.name[0].isupper():
        return _aliased(program, reference_symbols(program, scope, annotation))
    name = name_of(scope, annotation) if isinstance(value, (v.Outer, v.Local, v.Const)) else ""
    return aliased_unit(program, scope.module, name)


@query(on_cycle=None)
def aliased_unit(program: Program, module: Module, name: str) -> Unit | None:
    """The unit of a `NewType` or type alias of the project, by a module's name for it."""
    scope = module.scope
    bindings = scope.body.bindings.get(name, [])
    bound = scope.get(bindings[0], v.Bound) if bindings and name[0].isupper() else None
    if bound is None or program.project.paths_with("def:" + name):
        return None
    imported = scope.get(bound.value, v.Imported)
    if imported and not imported.level and imported.module.split(".")[0] in sys.stdlib_module_names:
        return None
    source = imported_module(program, module, imported) if imported else None
    if imported and not (source and source.in_project):
        return None
    return _aliased(program, follow_binding(program, scope, bindings[0]))


def marker_unit(names: Vocabulary, scope: Scope, marker: Id) -> Unit | None:
    """The unit in one piece of metadata: `"ms"`, `Unit("ms")`, `Field(description="in ms")`."""
    value = scope.values[marker]
    if type(value) is v.Const and isinstance(value.value, str):
        text = value.value
        return names.word_unit(re.sub(r"^units?\s*[:=]", "", text)) or _described(names, text)
    if type(value) is v.Call:
        described = (scope.argument(value, None, keyword) for keyword in _DESCRIBING_KEYWORDS)
        is_unit = "unit" in scope.last_name(marker).lower()
        parts = [*(value.args[:1] if is_unit else ()), *described]
        return _only(marker_unit(names, scope, part) for part, _ in scope.each(parts, v.Const))
    return names.table.words.get(scope.last_name(marker).lower())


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
    mentions_parameter = not set(parameters).isdisjoint(words_of(summary))
    if summary.startswith(("Return", "Get ", "The ")) and not mentions_parameter:
        entries.append((RESULT, summary))
    found: dict[str, Unit] = {}
    for name, description in entries:
        unit = _described(names, description)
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


def _described(names: Vocabulary, text: str) -> Unit | None:
    """The unit in a description that names just one, and no alternative to it."""
    text = " ".join(text.split())
    first = names.table.words.get(text.partition(" ")[0].lower())
    units = _mentioned(names, text) or ([first] if first else [])
    spoken = {names.table.words.get(word) for word in re.findall(r"[a-z]+", text.lower())}
    sentence = next((part for part in text.split(". ") if _mentioned(names, part)), text)
    if says(sentence, names.context.not_plain) or len((spoken | set(units)) - {None}) != 1:
        return None
    is_fraction = units == [Unit.PERCENT] and re.search(r"\b0?\.\d|\b0 ?(-|to|and) ?1\b", text)
    return None if is_fraction else _only(units)


def _aliased(program: Program, symbols: Symbols) -> Unit | None:
    alias = symbols[0] if len(symbols) == 1 else None
    if type(alias) is not Binding:
        return None
    bound, scope = alias.bound, alias.scope
    if bound is None or alias.defined or not scope.module.in_project:
        return None
    if scope.last_name(bound.value) in ("NewType", "float", "int", "Decimal"):
        return vocabulary(program).unit(alias.name)
    is_type = scope.get(bound.value, v.Subscript) is not None
    return annotated_unit(program, scope, bound.value) if is_type else None


def _only(units: Iterable[Unit | None]) -> Unit | None:
    found = {unit for unit in units if unit}
    return found.pop() if len(found) == 1 else None

"""Units that annotations and docstrings declare."""

import re
from collections.abc import Iterator
from functools import lru_cache

from smellscan.analysis.units.naming import Vocabulary, any_of, vocabulary, words_of
from smellscan.analysis.units.scales import Unit
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names import Binding, reference_symbols
from smellscan.program.program import Program
from smellscan.program.scope import Scope
from smellscan.program.tracking import query

_PHRASE = re.compile(r"(?:\b[Ii]n|\b[Nn]umber of|\b[Aa]s an?) (?:degrees )?(\w+)|[(\[](\w+|%)[)\]]")
_NOT_PLAIN = re.compile(r"\b(?:per|or|if|unless|either|timedelta|converted)\b|\w/\w")
_ENTRY = re.compile(
    r"^(?P<indent>[ \t]*)(?:[-*] )?(?::param (?:\S+ )?|@param )?(?P<name>:?\w+)"
    r"(?: ?\([^)\n]*\))?(?: ?:| --? )(?P<text>.*(?:\n(?P=indent)[ \t]+\S.*)*)",
    re.MULTILINE,
)
_NUMPY_RETURNS = re.compile(r"^[ \t]*Returns\n[ \t]*-+\n((?:.+\n?)+)", re.MULTILINE)
_RESULT_HEADS = ("Returns", "Return", ":return", ":returns")
_DESCRIBING_KEYWORDS = ("unit", "units", "description", "help", "help_text", "doc")
RESULT = "return"  # no parameter can have this name


@query(on_cycle=None)
def annotated_unit(program: Program, scope: Scope, annotation: Id) -> Unit | None:
    """The unit in `Annotated[float, "ms"]`, or of a `NewType` or an alias."""
    value = scope.values[annotation] if annotation != NONE else None
    names = vocabulary(program)
    if isinstance(value, v.Binary):
        return _only(annotated_unit(program, scope, one) for one in (value.left, value.right))
    if isinstance(value, v.Subscript):
        items = scope.get(value.index, v.Display)
        head = scope.last_name(value.base)
        if head == "Annotated" and items and items.items:
            marked = _only(marker_unit(names, scope, one) for one in items.items[1:])
            return marked or annotated_unit(program, scope, items.items[0])
        is_wrapper = head in ("Optional", "Final", "ClassVar", "Mapped", "list", "List", "Sequence")
        return annotated_unit(program, scope, value.index) if is_wrapper else None
    if isinstance(value, v.Const):
        is_type = isinstance(value.value, str) and value.value in unit_types(program)
        return names.unit(value.value) if is_type else None
    if not isinstance(value, (v.Outer, v.Local, v.Attr)) or value.name not in unit_types(program):
        return None
    symbols = reference_symbols(program, scope, annotation)
    return _only(_aliased(program, one) for one in symbols if isinstance(one, Binding))


@query(on_cycle=frozenset())
def unit_types(program: Program) -> frozenset[str]:
    """The names of the project's `NewType`s and type aliases that may stand for a unit."""
    names, found = vocabulary(program), set()
    for key in ("call:NewType", "use:Annotated", "use:float", "use:int", "use:Decimal"):
        for path in program.project.paths_with(key):
            module = program.project.module(path)
            if module and 0 in module.facts.index[key]:
                found.update(_type_names(names, module.scope))
    return frozenset(found)


def marker_unit(names: Vocabulary, scope: Scope, marker: Id) -> Unit | None:
    """The unit in one piece of metadata: `"ms"`, `Unit("ms")`, `Field(description="in ms")`."""
    value = scope.values[marker]
    if isinstance(value, v.Const) and isinstance(value.value, str):
        text = value.value
        return names.word_unit(re.sub(r"^units?\s*[:=]", "", text)) or _described(names, text)
    if isinstance(value, v.Call):
        described = (scope.argument(value, None, keyword) for keyword in _DESCRIBING_KEYWORDS)
        is_unit = "unit" in scope.last_name(marker).lower()
        parts = [*(value.args[:1] if is_unit else ()), *described]
        return _only(marker_unit(names, scope, one) for one, _ in scope.each(parts, v.Const))
    return names.table.words.get(scope.last_name(marker).lower())


def documented_units(program: Program, scope: Scope) -> dict[str, Unit]:
    """The unit of each parameter or field that a docstring gives one, and of `RESULT`."""
    text = scope.definition.docstring if scope.definition else ""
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
    entries = list(_entries(text))
    entries += [(RESULT, section) for section in _NUMPY_RETURNS.findall(text)]
    summary = text.strip().partition("\n")[0]
    parameters = [one.name for one in scope.header.parameters[bool(scope.receiver) :]]
    for name in parameters:
        if inline := re.search(rf"[`*]{name}[`*]+ (?:is )?(?:in )?(\w+)(?! per)", text):
            entries.append((name, "in " + inline[1]))
    mentions_parameter = not set(parameters).isdisjoint(words_of(summary))
    if summary.startswith(("Return", "Get ", "The ")) and not mentions_parameter:
        entries.append((RESULT, summary))
    found: dict[str, Unit] = {}
    for name, description in entries:
        if unit := _described(names, description):
            found.setdefault(RESULT if name in _RESULT_HEADS else name, unit)
    return found


def _entries(text: str) -> Iterator[tuple[str, str]]:
    for entry in _ENTRY.finditer(text):
        yield entry["name"], entry["text"]
        if entry["name"][0].isupper() and entry["name"] not in _RESULT_HEADS:
            yield from _entries(entry["text"])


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
    sentence = next((one for one in text.split(". ") if _mentioned(names, one)), text)
    if _NOT_PLAIN.search(sentence) or len((spoken | set(units)) - {None}) != 1:
        return None
    is_fraction = units == [Unit.PERCENT] and re.search(r"\b0?\.\d|\b0 ?(-|to|and) ?1\b", text)
    return None if is_fraction else _only(iter(units))


def _type_names(names: Vocabulary, scope: Scope) -> Iterator[str]:
    for name, bindings in scope.body.bindings.items():
        bound = scope.get(bindings[0], v.Bound) if name[0].isupper() else None
        value = scope.get(bound.value, v.Value) if bound else None
        if isinstance(value, v.Subscript):
            if scope.last_name(value.base) == "Annotated":
                yield name
        elif bound and scope.last_name(bound.value) in ("NewType", "float", "int", "Decimal"):
            is_type = not isinstance(value, v.Call) or scope.last_name(bound.value) == "NewType"
            if is_type and names.unit(name):
                yield name


def _aliased(program: Program, alias: Binding) -> Unit | None:
    bound = alias.bound
    if bound is None or alias.defined:
        return None
    return vocabulary(program).unit(alias.name) or annotated_unit(program, alias.scope, bound.value)


def _only(units: Iterator[Unit | None]) -> Unit | None:
    found = {unit for unit in units if unit}
    return found.pop() if len(found) == 1 else None

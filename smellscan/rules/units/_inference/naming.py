"""The unit that a name states."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby

from msgspec import Struct

from smellscan.core.patterns import regex
from smellscan.program.program import Program
from smellscan.program.store.tracking import query
from smellscan.rules.units._inference.scales import Unit
from smellscan.rules.units._inference.table import Units

_WORD = regex(r"[KMGT]iB|[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*|\d+[a-z]*")
# After these a unit is a rate's divisor, a window, a named amount or an area.
_NOT_BEFORE = frozenset(
    {"per", "by", "of", "a", "each", "every", "last", "past", "this", "sq", "square", "cubic"}
    | {"one", "two", "three", "four", "five", "six", "seven", "eight", "ten", "twelve", "fifteen"}
    | {"twenty", "thirty", "sixty", "ninety", "hundred", "half", "to", "from"}
)
_FLAGS = frozenset({"is", "has", "use", "uses", "as", "show", "include", "want"})
_RATES = frozenset({"speed", "velocity", "vel", "wind", "throughput", "bandwidth", "ops"})
_DIFFERENCES = frozenset(
    {"delta", "diff", "difference", "rise", "drop", "change", "offset", "range", "tolerance"}
    | {"margin", "step", "spread", "error", "hysteresis", "anomaly", "gain", "increase", "swing"}
)
# A function whose name starts so takes the unit that ends its name, rather than returning it.
_TAKERS = frozenset(
    {"set", "sleep", "wait", "delay", "pause", "add", "plus", "minus", "subtract", "from", "with"}
    | {"format", "fmt", "humanize", "advance", "record", "observe", "rotate", "turn", "move"}
)
_NEITHER = frozenset(
    {"convert", "parse", "normalize", "normalise", "scale", "test", "check", "validate", "split"}
    | {"handle", "process", "print", "render", "apply", "count", "filter", "describe", "on"}
)
_SINGULARS = frozenset({"second", "minute", "hour", "day", "week", "month", "year"})


class Signature(Struct, frozen=True):
    """What a function's name says of its one argument and of its result."""

    takes: Unit | None = None
    returns: Unit | None = None


@lru_cache(maxsize=1 << 14)
def words_of(name: str) -> tuple[str, ...]:
    """The words of a name in any style, in lower case."""
    return tuple(word.lower() for word in _WORD.findall(name))


def any_of(words: Iterable[str]) -> str:
    """A pattern for any of some words, with their common starts shared."""
    branches = [
        re.escape(first) + any_of(word[1:] for word in group) if first else ""
        for first, group in groupby(sorted(set(words)), key=lambda word: word[:1])
    ]
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"


class Vocabulary:
    """Reads names. Its memory holds only what follows from the table and a spelling."""

    def __init__(self, table: Units) -> None:
        self.table = table
        self._plain = table.words | table.suffixes
        guarded = (suffix for entry in table.guarded for suffix in entry.suffixes)
        self.endings = frozenset((*self._plain, *guarded))
        self._known: dict[str, Unit | None] = {}

    def unit(self, name: str) -> Unit | None:
        """The unit of a variable, attribute or key."""
        if name not in self._known:
            # A constant called `MB` or `MINUTES` is a conversion factor.
            is_factor = name.isupper() and name.strip("_").isalpha()
            words = () if is_factor or " " in name else words_of(name)
            self._known[name] = self._read(words) if words else None
        return self._known[name]

    def word_unit(self, text: str) -> Unit | None:
        """The unit that some text is the name or the symbol of: "ms", "m", "Seconds"."""
        word = text.strip().lower().removeprefix("°")
        guarded = (entry.suffixes[word] for entry in self.table.guarded if word in entry.suffixes)
        return Unit.PERCENT if word == "%" else self._plain.get(word) or next(guarded, None)

    def is_weak(self, name: str) -> bool:
        """Whether a name is used for fractions and for percentages alike."""
        return not self.table.weak.isdisjoint(words_of(name))

    def is_count(self, name: str) -> bool:
        """Whether multiplying by something of this name leaves a unit as it is."""
        words, counts = words_of(name), self.table.counts
        if not words or "per" in words or any(word in self._plain for word in words):
            return False
        return words[-1] in counts or words[0] in ("n", "num") or "_".join(words[-2:]) in counts

    def is_factor(self, name: str) -> bool:
        """Whether a name announces a conversion, as `MS_PER_SECOND` and `NS_TO_MS` do."""
        words = words_of(name)
        return len(words) > 2 and words[0] in self.endings and words[1] in ("per", "to", "in")

    def signature(self, name: str) -> Signature:
        """What a function's name says."""
        words = words_of(name)
        if not words:
            return Signature()
        for at, word in enumerate(words[1:-1], 1):
            before, after = self._end(words[at - 1]), self._end(words[at + 1])
            if word in ("to", "as", "from") and at == len(words) - 2 and after:
                return Signature(after, before) if word == "from" else Signature(before, after)
        if words[0] in ("to", "as", "in") and len(words) == 2:
            return Signature(None, self._end(words[1]))
        if words[0] in _TAKERS and len(words) > 1:
            return Signature(self._read(("x", *words[1:])), None)
        return Signature(None, None if words[0] in _NEITHER else self._read(words))

    def _end(self, word: str) -> Unit | None:
        """One end of a converter's name, where even `c_to_f` is clear, but bytes may be data."""
        return self.word_unit(word) if word not in ("m", "in", "b", "d") else None

    def _read(self, words: tuple[str, ...]) -> Unit | None:
        if len(words) == 1:
            return self.table.words.get(words[0])
        if words[0] in _FLAGS or not _RATES.isdisjoint(words):
            return None
        unit = self._suffix(words)
        if unit is None and words[1] in self.table.followers and "per" not in words:
            is_alone = not any(word in self.endings or word in _SINGULARS for word in words[2:])
            unit = self.table.words.get(words[0]) if is_alone else None
        is_temperature = unit is not None and unit.dimension == "temperature"
        return None if is_temperature and not _DIFFERENCES.isdisjoint(words) else unit

    def _suffix(self, words: tuple[str, ...]) -> Unit | None:
        *stem, last = words
        unit = self._plain.get(last)
        for entry in self.table.guarded:
            if unit is None and last in entry.suffixes and not entry.after.isdisjoint(stem):
                unit = entry.suffixes[last]
        if unit is None or stem[-1] in _NOT_BEFORE or stem[-1].isdigit():
            return None
        if len(last) == 1 and len(stem) == 1 and len(stem[0]) == 1 and stem[0] != "t":
            return None
        if unit.dimension == "temperature":
            return unit
        is_compound = stem[-1] in self._plain or stem[-1] == "m" or self.is_factor("_".join(words))
        is_rate = "per" in stem and any(word in _SINGULARS or word in self._plain for word in stem)
        return None if is_compound or is_rate else unit


@query(on_cycle=None)
def vocabulary(program: Program) -> Vocabulary:
    """The reader of names, with the user's suffixes."""
    return Vocabulary(program.knowledge.load(Units))

"""The unit that a name states."""

import re
from collections.abc import Iterable
from itertools import groupby

from msgspec import Struct

from smellscan.conventions.lexicon import Quantities, lexicon
from smellscan.conventions.units.scales import Unit
from smellscan.conventions.units.table import Units
from smellscan.conventions.words import has_word, words_of
from smellscan.program.program import Program
from smellscan.program.store.tracking import query


class Signature(Struct, frozen=True):
    """What a function's name says of its one argument and of its result."""

    takes: Unit | None = None
    returns: Unit | None = None


def any_of(words: Iterable[str]) -> str:
    """A pattern for any of some words, with their common starts shared."""
    branches = [
        re.escape(first) + any_of(word[1:] for word in group) if first else ""
        for first, group in groupby(sorted(set(words)), key=lambda word: word[:1])
    ]
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"


class Vocabulary:
    """Reads names. Its memory holds only what follows from the table and a spelling."""

    def __init__(self, table: Units, context: Quantities) -> None:
        self.table = table
        self.context = context
        self.plain = table.words | table.suffixes
        guarded = (suffix for entry in table.guarded for suffix in entry.suffixes)
        self.endings = frozenset((*self.plain, *guarded))
        self._timed = {
            word
            for entry in table.guarded
            if any(unit.dimension == "time" for unit in entry.suffixes.values())
            for word in entry.after
        }
        self._known: dict[str, Unit | None] = {}

    def unit(self, name: str) -> Unit | None:
        """The unit of a variable, attribute or key."""
        if name not in self._known:
            # A constant called `MB` or `MINUTES` is a conversion factor.
            is_factor = name.isupper() and name.strip("_").isalpha()
            words = () if is_factor or " " in name else self._words(name)
            self._known[name] = self._read(words) if words else None
        return self._known[name]

    def word_unit(self, text: str) -> Unit | None:
        """The unit that some text is the name or the symbol of: "ms", "m", "Seconds"."""
        word = text.strip().lower().removeprefix("°")
        guarded = (entry.suffixes[word] for entry in self.table.guarded if word in entry.suffixes)
        return Unit.PERCENT if word == "%" else self.plain.get(word) or next(guarded, None)

    def is_weak(self, name: str) -> bool:
        """Whether a name is used for fractions and for percentages alike."""
        return not self.table.weak.isdisjoint(words_of(name))

    def is_count(self, name: str) -> bool:
        """Whether multiplying by something of this name leaves a unit as it is."""
        words, counts = words_of(name), self.table.counts
        if not words or "per" in words or any(word in self.plain for word in words):
            return False
        return words[-1] in counts or words[0] in ("n", "num") or "_".join(words[-2:]) in counts

    def is_factor(self, name: str) -> bool:
        """Whether a name announces a conversion, as `MS_PER_SECOND` and `NS_TO_MS` do."""
        words = words_of(name)
        return len(words) > 2 and words[0] in self.endings and words[1] in ("per", "to", "in")

    def may_hold_unit(self, name: str) -> bool:
        """Whether a name leaves it to a comment to say, being no factor (`MB`, `DAY`) or count."""
        is_period = has_word(name, self.context.singulars)
        return not (
            is_period
            or self.word_unit(name.strip("_"))
            or self.is_factor(name)
            or self.is_count(name)
        )

    def signature(self, name: str) -> Signature:
        """What a function's name says."""
        words = self._words(name)
        if not words:
            return Signature()
        for at, word in enumerate(words[1:-1], 1):
            before, after = self._end(words[at - 1]), self._end(words[at + 1])
            if word in ("to", "as", "from") and at == len(words) - 2 and after:
                return Signature(after, before) if word == "from" else Signature(before, after)
        if words[0] in ("to", "as", "in") and len(words) == 2:
            return Signature(None, self._end(words[1]))
        if words[0] in self.context.takers and len(words) > 1:
            return Signature(self._read(("x", *words[1:])), None)
        return Signature(None, None if words[0] in self.context.neither else self._read(words))

    def _words(self, name: str) -> tuple[str, ...]:
        """A unit that a name ends with is one word, also where it is written `MegaBytes`."""
        words, units = words_of(name), self.table.words
        is_split = "".join(words[-2:]) in units and words[-1] in units
        return (*words[:-2], "".join(words[-2:])) if is_split else words

    def _end(self, word: str) -> Unit | None:
        """One end of a converter's name, where even `c_to_f` is clear, but bytes may be data."""
        return self.word_unit(word) if word not in ("m", "in", "b", "d") else None

    def _read(self, words: tuple[str, ...]) -> Unit | None:
        if len(words) == 1:
            return self.table.words.get(words[0])
        if words[0] in self.context.flags or not self.context.rates.isdisjoint(words):
            return None
        unit = self._suffix(words)
        if unit is None and words[1] in self.table.followers and "per" not in words:
            is_alone = not any(
                word in self.endings or word in self.context.singulars for word in words[2:]
            )
            unit = self.table.words.get(words[0]) if is_alone else None
        is_temperature = unit is not None and unit.dimension == "temperature"
        return None if is_temperature and not self.context.differences.isdisjoint(words) else unit

    def _suffix(self, words: tuple[str, ...]) -> Unit | None:
        *stem, last = words
        unit = self.plain.get(last)
        for entry in self.table.guarded:
            if unit is None and last in entry.suffixes and not entry.after.isdisjoint(stem):
                unit = entry.suffixes[last]
        if unit is None or stem[-1] in self.context.not_before or stem[-1].isdigit():
            return None
        if len(last) == 1 and len(stem) == 1 and len(stem[0]) == 1 and stem[0] != "t":
            return None
        if last == "s" and len(stem) == 1 and len(stem[0]) < 4 and stem[0] not in self._timed:
            return None  # `out_s` is as often a start or a string
        if unit.dimension == "temperature":
            return unit
        is_compound = stem[-1] in self.plain or stem[-1] == "m" or self.is_factor("_".join(words))
        is_rate = "per" in stem and any(
            word in self.context.singulars or word in self.plain for word in stem
        )
        return None if is_compound or is_rate else unit


@query(on_cycle=None)
def vocabulary(program: Program) -> Vocabulary:
    """The reader of names, with the user's suffixes."""
    return Vocabulary(program.knowledge.load(Units), lexicon(program).quantities)

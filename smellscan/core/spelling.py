"""Which real name a wrong one stands for: clearly enough to rewrite it, or only perhaps."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from smellscan.core.bags import Bags, Members, numbers_in
from smellscan.core.patterns import regex

_WORD = regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\s_.-]")
_MAX_CANDIDATES = 3
_MIN_LIKENESS = 0.66
_SAME_WORD, _SAME_LETTERS = 0.8, 0.9  # how alike one word, or a whole name, is spelt
_LIKENESS_SPREAD = 0.12  # how far behind the best a candidate may be
_MIN_SLIPPED, _MIN_MISTYPED = 3, 6  # in a shorter word, another letter often makes another word
_NO_PLURALS = str.maketrans("", "", "ies")
_DIRECTIONS = frozenset({"to", "from", "by", "per", "in", "into", "as", "of", "for", "2"})
_NEGATIONS = ("un", "de", "dis", "in", "non")
# What nearly anything has one of. The word beside it says whose it is.
_GENERIC = frozenset(
    {"id", "pk", "uuid", "key", "name", "title", "type", "kind", "code", "statu", "state", "url"}
    | {"path", "date", "time", "at", "count", "number", "size", "value", "data", "email"}
)
# A last word that says only how a value is held.
_FORMS = frozenset(
    {"ms", "sec", "second", "minute", "hour", "day", "byte", "mb", "pct", "percent"}
    | {"list", "dict", "str", "text", "json", "info"}
)
_MEASURES = frozenset({"count", "num", "len", "length", "size", "min", "max"})
# Words of one group mean much the same, and never what those of another group mean.
_SENSES = {
    word: group.split()[0]
    for group in (
        "create add make new insert append register attach associate",
        "delete remove clear terminate destroy drop erase purge discard detach",
        "get fetch retrieve describe list read load find download receive",
        "set put update modify write save store dump upload send",
        *("start begin launch run open", "stop end halt close cancel", "enable", "disable"),
        *("encode", "decode", "encrypt", "decrypt", "import", "export", "to", "from", "show"),
        *("hide", "min minimum", "max maximum", "first", "last", "before", "after", "input"),
        *("output", "include", "exclude", "allow accept", "deny reject", "upper", "lower"),
        *("ascending", "descending", "started running", "stopped", "created", "deleted terminated"),
    )
    for word in group.split()
}

# Whether the way in which the wrong name is used suits a candidate; None where nothing shows.
Fits = Callable[[str], bool | None]


class Suggestion(NamedTuple):
    """The likeliest names, best first, and the one to rewrite to if that is clear."""

    candidates: tuple[str, ...] = ()
    fix: str = ""


def suggest(name: str, names: Iterable[str], fits: Fits = lambda _: None) -> Suggestion:
    """A fix is the only slip of case, spelling or word order that the use does not rule out.

    A singular for a plural, or the reverse, is another thing unless the use confirms it.
    Where many wrong names are tried against the same real ones, pass one frozenset of those.
    """
    wrong, real = _words(name), _others(name, names)
    near = dict(real.near(wrong))
    recased = [other for other, words in near.items() if "".join(words) == "".join(wrong)]
    slips = recased or [
        other
        for other, words in near.items()
        if _is_slip(wrong, words, real.vocabulary) or _differs_in_number(wrong, words)
    ]
    fitting = [other for other in slips if fits(other) is not False]
    if len(fitting) == 1 and (fits(fitting[0]) or not _differs_in_number(wrong, near[fitting[0]])):
        return Suggestion((fitting[0],), fitting[0])
    misspelt = [other for other in slips if not _differs_in_number(wrong, near[other])]

    def is_offered(other: str) -> bool:
        return (
            _is_close(wrong, _words(other))
            and _kind(other) == _kind(name)
            and fits(other) is not False
        )

    offered = fitting or misspelt or [*filter(is_offered, _alike(wrong, real))]
    return Suggestion(tuple(offered[:_MAX_CANDIDATES]))


def resembles(name: str, names: Iterable[str]) -> bool:
    """Whether any of them is like it, if only too loosely to be offered in its place."""
    real = frozenset(names)
    return bool(suggest(name, real).candidates or _alike(_words(name), _others(name, real)))


def namesakes(name: str, names: Iterable[str]) -> list[str]:
    """The names that it is a slip for, or that say the same with more words or fewer."""
    real, own = sorted(set(names) - {name}), set(_stems(_words(name)))
    if fix := suggest(name, real).fix:
        return [fix]
    words = {other: set(_stems(_words(other))) for other in real}
    alike = (
        other
        for other, theirs in words.items()
        if theirs and (own <= theirs or (theirs < own and len(own - theirs) == 1))
    )
    return sorted(alike, key=lambda other: len(words[other] ^ own))[:_MAX_CANDIDATES]


def is_of_another(name: str, namesake: str, owner: str) -> bool:
    """Whether a namesake is the same property of another thing: `id` for `movie_id`.

    It is not if the owner is that thing. A measure is another thing too: `row_count` for `rows`.
    So is the owner of a property: `page` for `page_language`.
    """
    own, theirs = set(_stems(_words(name))), set(_stems(_words(namesake)))
    shared = min(own, theirs, key=len)
    if not shared <= own & theirs:
        return False  # a slip
    if theirs < own and set(_stems(_words(name)[-1:])).isdisjoint(theirs | _GENERIC | _FORMS):
        return True
    whose = (own ^ theirs) - _GENERIC - set(_stems(_words(owner)))
    return bool((own ^ theirs) & _MEASURES or (shared <= _GENERIC and whose))


class _Names:
    """Real names, indexed so that a wrong one is compared with few of them."""

    def __init__(self, names: frozenset[str]) -> None:
        self._names = [(name, _words(name)) for name in sorted(names)]
        self.vocabulary = {word for _, words in self._names for word in words}
        self._words = Bags(words for _, words in self._names)
        self._roots = Bags(_root(words) for _, words in self._names)

    def near(self, wrong: list[str]) -> Iterator[tuple[str, list[str]]]:
        """All that a slip can lead to. It keeps the root, or changes a letter of it in one word."""
        root = _root(wrong)
        same = close = 0
        for shared, size, members in self._roots.overlaps(root):
            if (changed := max(size, len(root)) - shared) <= 1:
                close |= members
                same |= 0 if changed else members
        by_words = self._words.overlaps(wrong)
        kin = sum(members for shared, size, members in by_words if len(wrong) == size <= shared + 1)
        return self.among(same | close & kin)

    def by_promise(self, wrong: list[str]) -> list[tuple[float, Members]]:
        """Those that may be alike, best first, in groups with the most that each can score."""
        by_sense = _ceilings(self._senses, _stems(_meanings(wrong)))
        groups = [
            (_score(shared, spelt), members)
            for spelt, by_letters in _ceilings(self._letters, "".join(wrong)).items()
            for shared, by_words in by_sense.items()
            if max(shared, spelt) >= _MIN_LIKENESS and (members := by_letters & by_words)
        ]
        return sorted(groups, reverse=True)

    def among(self, members: Members) -> Iterator[tuple[str, list[str]]]:
        """Some of the names, in order, each with its words."""
        return (self._names[number] for number in numbers_in(members))

    @cached_property
    def _letters(self) -> Bags:
        return Bags("".join(words) for _, words in self._names)

    @cached_property
    def _senses(self) -> Bags:
        return Bags(_stems(_meanings(words)) for _, words in self._names)


_indexed = lru_cache(maxsize=16)(_Names)


def _others(name: str, names: Iterable[str]) -> _Names:
    real = frozenset(names)
    return _indexed(real - {name} if name in real else real)


def _root(words: list[str]) -> str:
    """The letters, but for those that make plurals."""
    return "".join(words).translate(_NO_PLURALS)


def _ceilings(bags: Bags, bag: Sequence[str]) -> dict[float, Members]:
    """The bags, by the ratio that difflib would give if order did not count."""
    groups: dict[float, Members] = {}
    for shared, size, members in bags.overlaps(bag):
        ratio = 2 * shared / (size + len(bag)) if size or bag else 1
        groups[ratio] = groups.get(ratio, 0) | members
    return groups


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _differs_in_number(wrong: list[str], right: list[str]) -> bool:
    changed = [
        sorted(pair, key=len) for pair in zip(wrong, right, strict=False) if len({*pair}) > 1
    ]
    if len(wrong) != len(right) or len(changed) != 1:
        return False
    singular, plural = changed[0]
    forms = (singular + "es", singular[:-1] + "ies", singular.removesuffix("s") + "s")
    return len(singular) > 1 and plural in forms


def _is_slip(wrong: list[str], right: list[str], vocabulary: set[str]) -> bool:
    if len(wrong) != len(right):
        return False
    if sorted(wrong) == sorted(right):
        return _DIRECTIONS.isdisjoint(wrong) and not any(map(str.isdigit, wrong))
    changed = [(typed, word) for typed, word in zip(wrong, right, strict=True) if typed != word]
    return len(changed) == 1 and changed[0][0] not in vocabulary and _is_typo(*changed[0])


def _is_typo(typed: str, word: str) -> bool:
    """One letter swapped, doubled, or wrong inside. The ends bear meaning: `lstrip`, `model`."""
    short, long = sorted((typed, word), key=len)
    at = next((at for at in range(len(short)) if short[at] != long[at : at + 1]), len(short))
    if len(short) < _MIN_SLIPPED or not (typed + word).isalpha():
        return False
    is_inside = 0 < at < len(long) - 1
    if len(short) < len(long):
        is_doubled = at > 0 and long[at] == long[at - 1]
        return short[at:] == long[at + 1 :] and (is_inside or is_doubled)
    is_swapped = short[at:] == long[at : at + 2][::-1] + long[at + 2 :]
    is_mistyped = is_inside and len(long) >= _MIN_MISTYPED and short[at + 1 :] == long[at + 1 :]
    return is_swapped or is_mistyped


def _kind(name: str) -> tuple[bool, bool, bool]:
    """What spelling shows: a constant, a class, an exception."""
    bare = name.lstrip("_")
    return bare.isupper(), bare[:1].isupper(), bare.endswith(("Error", "Exception"))


def _is_close(wrong: list[str], other: list[str]) -> bool:
    """Whether two names say the same: in other words or letters, or one with more qualifiers."""
    from difflib import SequenceMatcher

    if len(wrong) == len(other):
        meant, means = _stems(_meanings(wrong)), _stems(_meanings(other))
        changed = [
            sorted(pair, key=len) for pair in zip(meant, means, strict=True) if len({*pair}) > 1
        ]
        if sorted(meant) == sorted(means):
            return len(wrong) > 1 or _stems(wrong) == _stems(other)  # `get` is not `find`
        (short, long), *more = changed
        return not more and (
            (len(short) >= _MIN_SLIPPED and long.startswith(short))
            or (short + long).isdigit()
            or SequenceMatcher(None, short, long).ratio() >= _SAME_WORD
        )
    few, many = sorted((wrong, other), key=len)
    if not set(few) <= set(many):
        return SequenceMatcher(None, "".join(few), "".join(many)).ratio() >= _SAME_LETTERS
    if few == wrong[:1] and few[0] not in _SENSES:  # `release` for `release_stock`; not `get`
        return True
    # The one word that is left of a name is another thing, unless the rest said next to nothing.
    return few is wrong or len(few) > 1 or set(_stems(many)) - {*_stems(few)} <= _GENERIC | _FORMS


def _alike(wrong: list[str], real: _Names) -> list[str]:
    from difflib import SequenceMatcher

    meant = _meanings(wrong)
    best: list[tuple[float, str]] = []  # the scores are negative, so that ties sort by name
    for ceiling, members in real.by_promise(wrong):
        for other, words in real.among(members):
            if best and ceiling < -best[0][0] - _LIKENESS_SPREAD:
                break
            if len(best) == _MAX_CANDIDATES and (-ceiling, other) > best[-1]:
                break
            means = _meanings(words)
            matcher = SequenceMatcher(None, "".join(wrong), "".join(words))
            shared = SequenceMatcher(None, _stems(meant), _stems(means)).ratio()
            spelt = matcher.ratio() if matcher.quick_ratio() >= _MIN_LIKENESS else 0
            if max(shared, spelt) >= _MIN_LIKENESS and not _is_contrary(meant, means):
                best = sorted([*best, (-_score(shared, spelt), other)])[:_MAX_CANDIDATES]
    return [other for score, other in best if -score >= -best[0][0] - _LIKENESS_SPREAD]


def _score(shared: float, spelt: float) -> float:
    return max(shared, spelt) + min(shared, spelt) / 10


def _meanings(words: list[str]) -> list[str]:
    return [_SENSES.get(word, word) for word in words]


def _stems(words: list[str]) -> list[str]:
    return [word.removesuffix("s") for word in words]


def _is_contrary(wrong: list[str], other: list[str]) -> bool:
    """Whether one name has another verb than the other, or a word's opposite."""
    only_first, only_second = {*wrong} - {*other}, {*other} - {*wrong}
    if (
        wrong[1:]
        and other[1:]
        and wrong[0] in only_first & _SENSES.keys()
        and other[0] in only_second
    ):
        return True
    return any(
        (mine in _SENSES and theirs in _SENSES)
        or any(prefix + mine == theirs or mine == prefix + theirs for prefix in _NEGATIONS)
        or {mine[:3], theirs[:3]} == {"get", "set"}  # `setenv`
        for mine in only_first
        for theirs in only_second
    )

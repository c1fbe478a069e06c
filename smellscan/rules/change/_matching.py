"""Pairs the functions and classes of two versions, through moves and renames."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.program.program import Program
from smellscan.program.store.masks import OUT_OF_STEPS
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope

Words = frozenset[Hashable]
Pair = tuple[Scope, Scope]  # before and after

_ALIKE = 0.6
_ALIKE_IF_NAMESAKES = 0.3  # a shared name in another place may be chance
_MAX_COMPARISONS = 250_000


@dataclass(frozen=True)
class Pairing:
    """Two versions, and the functions of the files that differ between them."""

    before: Program
    after: Program
    paths: Sequence[str]
    pairs: dict[Scope, Scope]
    removed: list[Scope]
    added: list[Scope]

    @cached_property
    def edited(self) -> dict[Scope, Scope]:
        """The pairs whose text differs."""
        return {old: new for old, new in self.pairs.items() if _text(old) != _text(new)}

    @cached_property
    def written(self) -> dict[Scope, Scope | None]:
        """The edited and the added functions, each with its earlier self."""
        return {**{new: old for old, new in self.edited.items()}, **dict.fromkeys(self.added)}

    @cached_property
    def holders(self) -> dict[Scope, Scope]:
        """The top levels and classes that are still in their place, or whose methods moved."""
        old, new = (_scopes(one, self.paths, "module", "class") for one in self.versions)
        moved = {a.owner: b.owner for a, b in self.pairs.items() if a.owner and b.owner}
        namesakes = {a: b for a, b in moved.items() if a.name == b.name}
        return namesakes | dict(_by_key(old, new, _place))

    @property
    def versions(self) -> tuple[Program, Program]:
        """Before and after."""
        return self.before, self.after

    def is_reworked(self, function: Scope) -> bool:
        """Whether a body differs in more than layout, comments, annotations and local names."""
        new = self.edited.get(function)
        return new is not None and _outline(function) != _outline(new)

    def later(self, function: Scope) -> Scope | None:
        """What became of any function of the earlier version."""
        if function.module.path in self.paths:
            return self.pairs.get(function)
        module = self.after.project.module(function.module.path)
        return module.numbered(function.number) if module else None


def pair_functions(before: Program, after: Program, paths: Sequence[str]) -> Pairing:
    """By place, then by name alone, then by likeness of body."""
    old, new = _functions(before, paths), _functions(after, paths)
    pairs = dict(_by_key(old, new, _place))
    keys: list[Callable[[Scope], Hashable]] = [
        lambda one: one.qualname,
        lambda one: (one.module.path, one.name),
    ]
    for key in keys:
        for first, second in _by_key(*_unpaired(old, new, pairs), key):
            if likeness(features(first), features(second)) > _ALIKE_IF_NAMESAKES:
                pairs[first] = second
    removed, added = _unpaired(old, new, pairs)
    if len(removed) * len(added) > _MAX_COMPARISONS:
        after.tracker.mask |= OUT_OF_STEPS
        removed = removed[: _MAX_COMPARISONS // len(added)]
    pairs.update(_by_likeness(removed, added))
    return Pairing(before, after, paths, pairs, *_unpaired(old, new, pairs))


def changed_modules(program: Program, paths: Iterable[str]) -> list[Module]:
    """Those of some files that are modules of one version."""
    modules = (program.project.module(path) for path in paths if path.endswith(".py"))
    return [module for module in modules if module]


def header_values(function: Scope) -> range:
    """A function's decorators, defaults and annotations, as values of the scope around it."""
    outer, last = function.outer, function.header.value
    return range(outer.body.statements[outer.statement_of(last)].first_value, last)


def parameters(function: Scope) -> set[str]:
    """Their names."""
    return {parameter.name for parameter in function.header.parameters}


def features(function: Scope) -> Words:
    """The outside names, attributes, keywords and constants of a function and its header."""
    header = (function.outer.values[one] for one in header_values(function))
    return features_of([*header, *(one for inner in function.walk() for one in inner.values)])


def features_of(values: Iterable[v.Value]) -> Words:
    """`features`, of some values."""
    return frozenset(
        value.value if type(value) is v.Const else value.name
        for value in values
        if isinstance(value, (v.Const, v.Outer, v.Attr, v.Keyword))
    )


def likeness(first: Words, second: Words) -> float:
    """The share of their features that two functions have in common."""
    return len(first & second) / len(first | second) if first or second else 1.0


def first_line(scope: Scope) -> int:
    """That of a function or class, with its decorators."""
    header = scope.header
    return min([header.line, *(scope.outer.values[mark].line for mark in header.decorators)])


def _text(function: Scope) -> str:
    """A function's source with its decorators, white space aside."""
    lines = function.module.lines[first_line(function) - 1 : function.header.end_line]
    return "".join("".join(lines).split())


def _outline(function: Scope) -> list[object]:
    return [
        (type(one), features_of([one]), getattr(one, "op", ""), getattr(one, "ops", ""))
        for one in function.values
        if not any(context.kind is Within.ANNOTATION for context in function.contexts(one))
    ]


def _place(scope: Scope) -> Hashable:
    return scope.module.path, scope.qualname, "setter" in scope.decorator_names


def _scopes(program: Program, paths: Sequence[str], *kinds: str) -> list[Scope]:
    modules = changed_modules(program, paths)
    return [scope for module in modules for scope in module.scopes if scope.kind in kinds]


def _functions(program: Program, paths: Sequence[str]) -> list[Scope]:
    functions = _scopes(program, paths, "function")
    return [one for one in functions if "overload" not in one.decorator_names]


def _by_key(old: list[Scope], new: list[Scope], key: Callable[[Scope], Hashable]) -> Iterator[Pair]:
    groups: dict[Hashable, tuple[list[Scope], list[Scope]]] = defaultdict(lambda: ([], []))
    for side, scopes in enumerate((old, new)):
        for scope in scopes:
            groups[key(scope)][side].append(scope)
    for olds, news in groups.values():
        if len(olds) == len(news):
            yield from zip(olds, news, strict=True)


def _by_likeness(old: list[Scope], new: list[Scope]) -> Iterator[Pair]:
    old_features, new_features = ([features(one) for one in side] for side in (old, new))
    scores = sorted(
        (-score, first, second)
        for first, before in enumerate(old_features)
        for second, after in enumerate(new_features)
        if len(before) > 1 and (score := likeness(before, after)) >= _ALIKE
    )
    taken: set[Scope] = set()
    for _, first, second in scores:
        if taken.isdisjoint((old[first], new[second])):
            taken.update((old[first], new[second]))
            yield old[first], new[second]


def _unpaired(
    old: list[Scope], new: list[Scope], pairs: dict[Scope, Scope]
) -> tuple[list[Scope], list[Scope]]:
    taken = set(pairs.values())
    return [one for one in old if one not in pairs], [one for one in new if one not in taken]

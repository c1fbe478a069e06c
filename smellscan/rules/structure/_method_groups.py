"""Divides the methods of a class into groups that call each other or share fields."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from smellscan.conventions.lexicon import lexicon
from smellscan.conventions.words import Words, words_of
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import known_ancestors
from smellscan.rules.structure._class_parts import self_uses

_COMMON_SHARE = 0.4  # what more of the methods use than this says nothing about any two of them
_MOST_USERS = 30  # and this keeps the number of edges linear
_WORD_WEIGHT = 0.5


class MethodGroup(NamedTuple):
    """Methods that could be one class."""

    methods: list[Scope]  # the most central first
    fields: list[str]  # those that no method outside the group uses


def method_groups(program: Program, methods: Sequence[Scope]) -> list[MethodGroup]:
    """The communities of two or more methods. Special methods are in none."""
    import networkx

    members = [method for method in methods if not method.name.endswith("__")]
    users = _users(program, members)
    graph: Any = networkx.Graph()
    graph.add_nodes_from(range(len(members)))
    weights: Counter[tuple[int, int]] = Counter()
    for one, other, weight in _ties(members, users, lexicon(program).design.filler):
        weights[min(one, other), max(one, other)] += weight  # type: ignore[assignment]
    if not weights:
        return []
    graph.add_weighted_edges_from((*pair, weight) for pair, weight in sorted(weights.items()))
    centrality = networkx.degree_centrality(graph)
    names = _method_names(program, methods)
    groups = []
    for community in sorted(map(sorted, networkx.community.louvain_communities(graph, seed=0))):
        ordered = sorted(community, key=lambda one: -centrality[one])
        inside = set(community)
        fields = [
            name for name, some in users.items() if name not in names and inside.issuperset(some)
        ]
        fields.sort(key=lambda name: -len(users[name]))
        if len(community) > 1:
            groups.append(MethodGroup([members[one] for one in ordered], fields))
    return groups


def _method_names(program: Program, methods: Sequence[Scope]) -> set[str]:
    """Theirs and those that they inherit, which are reached through `self` but are no fields."""
    owners = {method.owner for method in methods if method.owner}
    classes = {cls for owner in owners for cls in known_ancestors(program, owner)}
    return {child.name for cls in classes for child in cls.children}


def _users(program: Program, members: Sequence[Scope]) -> dict[str, list[int]]:
    users: dict[str, list[int]] = {}
    for number, method in enumerate(members):
        for name in dict.fromkeys(use.name for use in self_uses(program, method)):
            users.setdefault(name, []).append(number)
    return users


def _ties(
    members: Sequence[Scope], users: dict[str, list[int]], filler: Words
) -> Iterator[tuple[int, int, float]]:
    """Calls and shared fields. Where all share one connection, only the names tell them apart."""
    most = min(max(_COMMON_SHARE * len(members), 3), _MOST_USERS)
    numbers = {method.name: number for number, method in enumerate(members)}
    by_word: dict[str, list[int]] = {}
    for number, method in enumerate(members):
        for word in dict.fromkeys(word.removesuffix("s") for word in words_of(method.name)):
            if len(word) > 1 and word not in filler:
                by_word.setdefault(word, []).append(number)
    for name, some in users.items():
        if len(some) <= most and name in numbers:
            yield from ((one, numbers[name], 2 / len(some)) for one in some if one != numbers[name])
        elif len(some) <= most:
            yield from ((*pair, 1 / (len(some) - 1)) for pair in combinations(some, 2))
    for some in by_word.values():
        if len(some) <= most:
            yield from ((*pair, _WORD_WEIGHT / (len(some) - 1)) for pair in combinations(some, 2))

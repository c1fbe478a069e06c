"""Divides the methods of a class into groups that call each other or share fields."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import combinations

from smellscan.conventions.lexicon import lexicon
from smellscan.conventions.words import Words, words_of
from smellscan.core.advice import Crossing, Group, Member
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import known_ancestors
from smellscan.rules.structure._class_parts import CONSTRUCTORS, self_uses
from smellscan.rules.structure._sizes import total_size

_COMMON_SHARE = 0.4  # what more of the methods use than this says nothing about any two of them
_MOST_USERS = 30  # and this keeps the number of edges linear
_WORD_WEIGHT = 0.5

_Tie = tuple[str, str, float]
_Uses = dict[str, dict[str, None]]  # by method name, what it uses through `self`, in order


def method_groups(
    program: Program,
    classes: Sequence[Scope],
    methods: Sequence[Scope],
    jobs: Mapping[str, Hashable],
) -> list[Group]:
    """Every method of a class and its mixins in one group: the largest first, what stays last.

    `jobs` gives, by name, the methods that are known to belong together.
    """
    uses: _Uses = {}
    for method in methods:
        names = (use.name for use in self_uses(program, method))
        uses.setdefault(method.name, {}).update(dict.fromkeys(names))
    ancestors = known_ancestors(program, classes[0])
    functions = {it.name for cls in ancestors for it in cls.children if it.kind == "function"}
    required = {it.name for cls in ancestors if cls not in classes for it in cls.children}
    required |= {
        it.name for cls in classes for it in cls.children if "abstractmethod" in it.decorator_names
    }
    members = [name for name in uses if not name.endswith("__")]
    design = lexicon(program).design
    families = _families(members, design.flavours)
    staying = {name for family in families if not required.isdisjoint(family) for name in family}
    # Any group may call what stays, so such a call says nothing of where it belongs.
    telling = {name: {it: None for it in uses[name] if it not in staying} for name in members}
    communities = _communities(families, _ties(members, telling, design.filler), jobs)
    movable = ([name for name in names if name not in staying] for names in communities)
    moved = [names for names in movable if names[1:] or any(name in jobs for name in names)]
    rest = [name for name in uses if not any(name in names for names in moved)]

    def group(names: list[str]) -> Group:
        own = [method for method in methods if method.name in names]
        # Each new class gets a constructor, for its own fields.
        callers = [name for name in uses if name in names and name not in CONSTRUCTORS]
        others = [name for name in uses if name not in names and name not in CONSTRUCTORS]
        elsewhere = {used for name in others for used in uses[name]}
        fields = {used: None for name in callers for used in uses[name] if used not in functions}
        return Group(
            stays=names is rest,
            methods=tuple(Member(method.name, method.name_location) for method in own),
            statements=sum(total_size(program, method) for method in own),
            required=tuple(name for name in callers if name in required and name in members),
            fields=tuple(field for field in fields if field not in elsewhere),
            shared_fields=tuple(field for field in fields if field in elsewhere),
            calls=tuple(
                Crossing(name, used)
                for name in uses
                for used in (uses[name] if name in names else ())
                if used in functions and used not in names and (used in uses or names is not rest)
            ),
        )

    groups = map(group, filter(None, [*moved, rest]))
    return sorted(groups, key=lambda group: (group.stays, -group.statements))


def _stems(name: str) -> list[str]:
    """The words of a name, each much the same in the singular and the plural."""
    return [
        word.removesuffix("s").removesuffix("e").removesuffix("i").removesuffix("y") or word
        for word in words_of(name)
    ]


def _families(names: Sequence[str], flavours: Words) -> list[list[str]]:
    """Near-namesakes: they differ by a plural, by `_` or `async`, or by one more last word."""
    stems = {
        name: tuple(_stems(" ".join(word for word in words_of(name) if word not in flavours)))
        for name in names
    }
    known, families = set(stems.values()), defaultdict(list)
    for name in names:
        stem = stems[name]
        while len(stem) > 2 and stem[:-1] in known:
            stem = stem[:-1]
        families[stem or name].append(name)
    return list(families.values())


def _ties(members: Sequence[str], uses: _Uses, filler: Words) -> Iterator[_Tie]:
    """Calls and shared fields. Where all share one connection, only the names tell them apart."""
    most = min(max(_COMMON_SHARE * len(members), 3), _MOST_USERS)
    users, by_word = defaultdict(list), defaultdict(list)
    for member in members:
        for name in uses[member]:
            users[name].append(member)
        words = (word for word in words_of(member) if len(word) > 1 and word not in filler)
        for word in dict.fromkeys(_stems(" ".join(words))):
            by_word[word].append(member)
    for name, some in users.items():
        if len(some) <= most and name in members:
            yield from ((user, name, 2 / len(some)) for user in some)
        elif len(some) <= most:
            yield from ((*pair, 1 / (len(some) - 1)) for pair in combinations(some, 2))
    for some in by_word.values():
        if len(some) <= most:
            yield from ((*pair, _WORD_WEIGHT / (len(some) - 1)) for pair in combinations(some, 2))


def _communities(
    families: list[list[str]], ties: Iterator[_Tie], jobs: Mapping[str, Hashable]
) -> list[list[str]]:
    """Greedy modularity, from families that stay whole, and never across two jobs.

    networkx can do neither, and takes longer to import than the rest of a rescan.
    """
    groups: dict[int, list[str]] = {}
    with_job: dict[Hashable, int] = {}
    for number, family in enumerate(families):
        job = next((jobs[name] for name in family if name in jobs), None)
        at = number if job is None else with_job.setdefault(job, number)
        groups.setdefault(at, []).extend(family)
    numbers = {name: number for number, names in groups.items() for name in names}
    edges: dict[int, dict[int, float]] = {number: defaultdict(float) for number in groups}
    for first, second, weight in ties:
        edges[numbers[first]][numbers[second]] += weight
        edges[numbers[second]][numbers[first]] += weight
    degrees = {number: sum(weights.values()) for number, weights in edges.items()}
    total, busy = sum(degrees.values()), set(with_job.values())
    while gains := [
        (gain, kept, merged)
        for kept, weights in edges.items()
        for merged, weight in weights.items()
        if kept != merged and merged in groups and merged not in busy
        if (gain := weight - degrees[kept] * degrees[merged] / total) > 0
    ]:
        _, kept, merged = max(gains)
        groups[kept] += groups.pop(merged)
        degrees[kept] += degrees[merged]
        for other, weight in edges.pop(merged).items():
            if other in groups and other != kept:
                edges[kept][other] += weight
                edges[other][kept] += weight
    return list(groups.values())

"""Finds, among many bags of items, those that have much in common with another."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence

Members = int  # a set of bags: bit N stands for the Nth


class Bags:
    """An inverted index whose entries are bit sets, so that a look-up visits no bag."""

    def __init__(self, bags: Iterable[Sequence[Hashable]]) -> None:
        self._holders: dict[tuple[Hashable, int], Members] = {}
        self._by_size: dict[int, Members] = {}
        for number, bag in enumerate(bags):
            bit = 1 << number
            self._by_size[len(bag)] = self._by_size.get(len(bag), 0) | bit
            for item in _numbered(bag):
                self._holders[item] = self._holders.get(item, 0) | bit

    def overlaps(self, bag: Sequence[Hashable]) -> Iterator[tuple[int, int, Members]]:
        """All the bags, grouped: how many items they share with this one, their size, and which."""
        sharing = [-1]  # at index N, those that share N of the items so far
        for item in _numbered(bag):
            if holders := self._holders.get(item):
                pairs = zip([*sharing, 0], [0, *sharing], strict=True)
                sharing = [same & ~holders | fewer & holders for same, fewer in pairs]
        for shared, members in enumerate(sharing):
            for size, of_size in self._by_size.items() if members else ():
                if group := members & of_size:
                    yield shared, size, group


def numbers_in(members: Members) -> Iterator[int]:
    """The place of each bag in a set, in order."""
    while members:
        lowest = members & -members
        yield lowest.bit_length() - 1
        members ^= lowest


def _numbered(bag: Sequence[Hashable]) -> list[tuple[Hashable, int]]:
    """An item's second occurrence counts as another item."""
    return [(item, nth) for item, count in Counter(bag).items() for nth in range(count)]

"""Remembers answers, each with the mask of what it was computed from."""

from collections.abc import Callable, Collection, Hashable
from functools import reduce, wraps
from itertools import islice
from operator import or_
from typing import Any, Concatenate, ParamSpec, Protocol, Self, TypeVar, cast

from smellscan.program.store.masks import EVERYTHING, Mask, without_aspects

_NO_CYCLE = 1 << 30
_MANY_ANSWERS = 50


class Recording:
    """Collects what the work in a `with` block consults."""

    def __init__(self, tracker: "Tracker", given: Mask) -> None:
        self.mask: Mask = 0
        self._given = given
        self._tracker = tracker

    def __enter__(self) -> Self:
        tracker = self._tracker
        self._outer = tracker.mask, tracker.given, tracker.noted
        tracker.mask, tracker.given, tracker.noted = 0, self._given, self._given
        return self

    def __exit__(self, *_: object) -> None:
        tracker = self._tracker
        self.mask = tracker.mask
        tracker.mask, tracker.given, tracker.noted = self._outer


class Tracker:
    """The memory of one Program.

    Every query on a cycle gets its fallback, not just the one that closes it. Answers therefore do
    not depend on which was asked first, and a cached scan equals a fresh one.
    """

    def __init__(self) -> None:
        self.mask: Mask = 0
        self.given: Mask = 0  # an aspect that all who want the work in hand have consulted
        self.noted: Mask = 0  # one that it need not note again
        self.answers: dict[Hashable, tuple[Any, Mask]] = {}  # hot paths look here themselves
        self.summaries: dict[str, tuple[bytes, bytes]] = {}  # new digests and masks, for the engine
        self._open: dict[Hashable, int] = {}  # being worked out, or on a cycle with one that is
        self._fallbacks: list[Any] = []
        self._lowest_open = _NO_CYCLE
        self._on_cycles: set[Hashable] = set()
        self._keys_by_mask: dict[Mask, list[Hashable]] = {}
        self._sorted = 0  # how many of the answers are in there
        self._lasting: set[int] = set()  # the hashes of the keys that `thin_out` is to spare
        self._thinned = 0  # how many of the answers it has been through
        self._equal_masks: dict[Mask, Mask] = {}  # so that answers share one copy

    def consult(self, mask: Mask) -> None:
        """Make the work in hand depend on something. Hot paths do the same in line."""
        # Masks run to kilobytes, so one is shared where it can be, not copied.
        self.mask = self.mask | mask if self.mask else mask

    def add(self, mask: Mask) -> None:
        """`consult`, for what the work in hand is likely to have consulted before."""
        if not self.mask:
            self.mask = mask
        elif (wider := self.mask | mask) != self.mask:
            self.mask = wider

    def note(self, aspect: Mask) -> None:
        """`add`, for an aspect of a file that is read many times in a row."""
        if aspect is not self.noted and aspect:
            self.noted = aspect
            if aspect is not self.given:
                self.add(aspect)

    def work_out(
        self,
        key: Hashable,
        fallback: Any,
        compute: Callable[..., Any],
        args: tuple[Any, ...],
        given: Mask = 0,
    ) -> Any:
        """`compute(*args)`, for a key that is not among the answers."""
        open_keys = self._open
        depth = len(open_keys)
        if open_keys.setdefault(key, depth) != depth:
            self._lowest_open = min(self._lowest_open, open_keys[key])
            return fallback
        outer_mask, outer_lowest, outer_given = self.mask, self._lowest_open, self.given
        self._fallbacks.append(fallback)
        self.mask, self._lowest_open = 0, _NO_CYCLE
        self.given = self.noted = given
        answers = self.answers
        known = len(answers)
        try:
            value = compute(*args)
        except BaseException:
            self._close(depth)
            self.mask, self._lowest_open = outer_mask | self.mask, outer_lowest
            raise
        finally:
            self.given = outer_given
        mask, lowest = self.mask, self._lowest_open
        if mask:
            self.mask = mask = self._equal_masks.setdefault(mask, mask)
        if outer_mask:
            self.mask = outer_mask | mask if mask and mask is not outer_mask else outer_mask
        self._lowest_open = outer_lowest
        if lowest > depth:
            open_keys.popitem()
            self._fallbacks.pop()
            if len(answers) - known > _MANY_ANSWERS:
                self._lasting.add(hash(key))
            answers[key] = value, mask
            return value
        if lowest == depth:
            cycle = {one: (answer, mask) for one, answer in self._close(depth)}
            answers.update(cycle)
            self._on_cycles.update(cycle)
        elif lowest < outer_lowest:
            self._lowest_open = lowest
        return fallback

    def recording(self, given: Mask = 0) -> Recording:
        """Collect what some work consults, and keep that from the work around it."""
        return Recording(self, given)

    def take_summaries(self) -> dict[str, tuple[bytes, bytes]]:
        """Those that have been worked out since the last call."""
        taken, self.summaries = self.summaries, {}
        return taken

    def forget(self, change: Mask, keys: Collection[Mask] = ()) -> None:
        """Drop every answer that has any bit of a change, or all the bits of one of its keys."""
        answers, by_mask = self.answers, self._keys_by_mask
        if change == EVERYTHING:
            answers.clear()
            self._on_cycles.clear()
            self._lasting.clear()
            by_mask.clear()
        # Answers share few masks, and only those added since the last time need sorting by them.
        for key, (_, mask) in islice(
            reversed(answers.items()), max(len(answers) - self._sorted, 0)
        ):
            if mask:
                by_mask.setdefault(without_aspects(mask), []).append(key)
        change, keys = without_aspects(change), [*map(without_aspects, keys)]
        some = reduce(or_, keys, change)
        for mask in [mask for mask in by_mask if mask & some]:
            if mask & change or any(mask & bits == bits for bits in keys):
                for key in by_mask.pop(mask):
                    del answers[key]
        self._on_cycles = {key for key in self._on_cycles if key in answers}
        self._equal_masks.clear()
        self._sorted, self._thinned, self.mask, self.noted = len(answers), 0, 0, 0

    def drop(self, keys: list[Hashable]) -> None:
        """Free answers that will not be asked for again."""
        for key in keys:
            del self.answers[key]
        self._on_cycles.difference_update(keys)
        self._keys_by_mask.clear()
        self._lasting.clear()
        self._sorted = self._thinned = 0

    def thin_out(self) -> None:
        """Free memory: drop new answers, of which nine in ten are never asked for again.

        One that is worked out a second time stays. So do those that took many others, and those
        that hold no mask, which are mostly about the libraries that all files use.
        A cycle is kept whole. Beside the rest of it, a dropped part would not find itself on one.
        """
        answers, lasting = self.answers, self._lasting
        for key, (_, mask) in list(islice(answers.items(), self._thinned, None)):
            if mask and hash(key) not in lasting and key not in self._on_cycles:
                lasting.add(hash(key))
                del answers[key]
        self._keys_by_mask.clear()
        self._equal_masks.clear()
        self._sorted, self._thinned = 0, len(answers)

    def _close(self, depth: int) -> list[tuple[Hashable, Any]]:
        """Take the keys from `depth` on out of the open ones, each with its fallback."""
        count = len(self._open) - depth
        return [(self._open.popitem()[0], self._fallbacks.pop()) for _ in range(count)]


class Tracked(Protocol):
    """Anything that answers queries for one Program."""

    @property
    def tracker(self) -> Tracker:
        """Where the answers are kept."""


Owner = TypeVar("Owner", bound=Tracked)
Args = ParamSpec("Args")
Answer = TypeVar("Answer")
Query = Callable[Concatenate[Owner, Args], Answer]


def query(
    *, on_cycle: object
) -> Callable[[Query[Owner, Args, Answer]], Query[Owner, Args, Answer]]:
    """Remember a function whose first argument has a `tracker` and whose others are positional.

    This is the only safe way to keep anything computed from project files: a plain cache would
    neither report what it consulted nor be cleared by an edit.
    """

    def decorate(compute: Query[Owner, Args, Answer]) -> Query[Owner, Args, Answer]:
        tag = (compute,)  # a flat key is quicker to find than a pair, and half the size

        @wraps(compute)
        def remembered(*args: Any) -> Any:
            tracker, key = args[0].tracker, args + tag
            known = tracker.answers.get(key)
            if known is None:
                return tracker.work_out(key, on_cycle, compute, args)
            answer, mask = known
            if mask and mask is not tracker.mask:
                tracker.mask = tracker.mask | mask if tracker.mask else mask
            return answer

        return cast("Query[Owner, Args, Answer]", remembered)

    return decorate

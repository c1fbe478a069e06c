"""Remembers answers, and what each was computed from.

What an answer consulted is a *mask*: a Bloom filter over project files and index keys. It may be
stale exactly when its mask meets the mask of a change, so a collision costs time, never truth.
"""

from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache, wraps
from itertools import islice
from typing import Any, Concatenate, ParamSpec, Protocol, Self, TypeVar, cast
from zlib import crc32

from smellscan.facts.model import FileFacts
from smellscan.facts.shapes import COPY_KEYS, files_concerned

Mask = int
ANY_CHANGE: Mask = 1  # met by every change
FILE_LIST: Mask = 2  # met when a file comes or goes
OUT_OF_STEPS: Mask = 4  # an analysis gave up; as a bit, this reaches all that use its answer
EVERYTHING: Mask = -1  # the change that meets every mask

# Files get the low bits, and their copies the next, so that most masks stay short.
_FILE_BITS = 2045
_COPIES_BITS = 1024
_KEY_BITS = 5120
_INPUT_BITS = 2039
_IN_FILE_BITS = (".py", ".pyi", ".toml", ".cfg", ".ini")
_NO_CYCLE = 1 << 30
_FEW_BITS = 60


@lru_cache(maxsize=8192)
def file_mask(path: str) -> Mask:
    """The bit of a project file's content. Templates and data, however many, meet no module's."""
    number = crc32(path.encode(errors="replace"))
    if path.endswith(_IN_FILE_BITS):
        return 8 << number % _FILE_BITS
    return 8 << _FILE_BITS + _COPIES_BITS + _KEY_BITS + number % _INPUT_BITS


@lru_cache(maxsize=8192)
def key_mask(key: str) -> Mask:
    """The bit of the set of files that hold an index key."""
    return 8 << _FILE_BITS + _COPIES_BITS + crc32(key.encode(errors="replace")) % _KEY_BITS


@lru_cache(maxsize=8192)
def own_copies_mask(path: str) -> Mask:
    """The bit of the copy keys that a file holds or probes for."""
    return 8 << _FILE_BITS + crc32(path.encode(errors="replace")) % _COPIES_BITS


def packed(mask: Mask) -> bytes:
    """A mask as it is stored."""
    return mask.to_bytes((mask.bit_length() + 7) // 8)


def change_mask(path: str, before: FileFacts | None, after: FileFacts | None) -> Mask:
    """What a Python file's edit, arrival (no `before`) or removal (no `after`) makes stale."""
    keys = set(before.index if before else ()) ^ set(after.index if after else ())
    mask = other_change_mask(path, came_or_went=before is None or after is None)
    for key in keys:
        if not key.startswith(COPY_KEYS):
            mask |= key_mask(key)
    return mask


def copy_keys_changed(before: FileFacts | None, after: FileFacts | None) -> set[str]:
    """The keys that `change_mask` leaves to `copies_mask`."""
    keys = set(before.index if before else ()) ^ set(after.index if after else ())
    return {key for key in keys if key.startswith(COPY_KEYS)}


def copies_mask(keys: set[str], files: Mapping[str, FileFacts]) -> Mask:
    """Copy keys are too many for a Bloom filter, so their change names the files concerned."""
    mask = 0
    for path in files_concerned(keys, files):
        mask |= own_copies_mask(path)
    return mask


def other_change_mask(path: str, *, came_or_went: bool) -> Mask:
    """What a change to a file that has no facts makes stale."""
    mask = ANY_CHANGE | file_mask(path)
    if came_or_went:
        parts = path.split("/")
        if parts[-1] in ("__init__.py", "__init__.pyi", "pyproject.toml", "setup.py", "setup.cfg"):
            return EVERYTHING  # modules may have new names
        mask |= FILE_LIST
        for part in parts:
            mask |= key_mask("stem:" + part.partition(".")[0])
    return mask


class Recording:
    """Collects what the work in a `with` block consults."""

    def __init__(self, tracker: "Tracker") -> None:
        self.mask: Mask = 0
        self._tracker = tracker

    def __enter__(self) -> Self:
        self._outer, self._tracker.mask = self._tracker.mask, 0
        return self

    def __exit__(self, *_: object) -> None:
        self.mask, self._tracker.mask = self._tracker.mask, self._outer


class Tracker:
    """The memory of one Program.

    Every query on a cycle gets its fallback, not just the one that closes it. Answers therefore do
    not depend on which was asked first, and a cached scan equals a fresh one.
    """

    def __init__(self) -> None:
        self.mask: Mask = 0
        self.answers: dict[Hashable, tuple[Any, Mask]] = {}  # hot paths look here themselves
        self._open: dict[Hashable, int] = {}  # being worked out, or on a cycle with one that is
        self._fallbacks: list[Any] = []
        self._lowest_open = _NO_CYCLE
        self._on_cycles: set[Hashable] = set()
        self._keys_by_mask: dict[Mask, list[Hashable]] = {}
        self._sorted = 0  # how many of the answers are in there

    def consult(self, mask: Mask) -> None:
        """Make the work in hand depend on something. Hot paths do the same in line."""
        # Masks run to a kilobyte, so one is shared where it can be, not copied.
        self.mask = self.mask | mask if self.mask else mask

    def work_out(
        self, key: Hashable, fallback: Any, compute: Callable[..., Any], args: tuple[Any, ...]
    ) -> Any:
        """`compute(*args)`, for a key that is not among the answers."""
        open_keys = self._open
        depth = len(open_keys)
        if open_keys.setdefault(key, depth) != depth:
            self._lowest_open = min(self._lowest_open, open_keys[key])
            return fallback
        outer_mask, outer_lowest = self.mask, self._lowest_open
        self._fallbacks.append(fallback)
        self.mask, self._lowest_open = 0, _NO_CYCLE
        try:
            value = compute(*args)
        except BaseException:
            self._close(depth)
            self.mask, self._lowest_open = outer_mask | self.mask, outer_lowest
            raise
        mask, lowest = self.mask, self._lowest_open
        if outer_mask:
            self.mask = outer_mask | mask if mask and mask is not outer_mask else outer_mask
        self._lowest_open = outer_lowest
        if lowest > depth:
            open_keys.popitem()
            self._fallbacks.pop()
            self.answers[key] = value, mask
            return value
        if lowest == depth:
            cycle = {one: (answer, mask) for one, answer in self._close(depth)}
            self.answers.update(cycle)
            self._on_cycles.update(cycle)
        elif lowest < outer_lowest:
            self._lowest_open = lowest
        return fallback

    def recording(self) -> Recording:
        """Collect what some work consults. Not for use inside a query, which would not get it."""
        return Recording(self)

    def forget(self, change: Mask) -> None:
        """Drop every answer that a change may have made stale."""
        answers, by_mask = self.answers, self._keys_by_mask
        if change == EVERYTHING:
            answers.clear()
            self._on_cycles.clear()
            by_mask.clear()
        # Answers share few masks, and only those added since the last time need sorting by them.
        for key, (_, mask) in islice(
            reversed(answers.items()), max(len(answers) - self._sorted, 0)
        ):
            if mask:
                by_mask.setdefault(mask, []).append(key)
        for mask in [mask for mask in by_mask if mask & change]:
            for key in by_mask.pop(mask):
                del answers[key]
        self._on_cycles = {key for key in self._on_cycles if key in answers}
        self._sorted, self.mask = len(answers), 0

    def drop(self, keys: list[Hashable]) -> None:
        """Free answers that will not be asked for again."""
        for key in keys:
            del self.answers[key]
        self._on_cycles.difference_update(keys)
        self._keys_by_mask.clear()
        self._sorted = 0

    def thin_out(self) -> None:
        """Free memory: drop the answers that consulted little, and so are quick to get again.

        A cycle is kept whole. Beside the rest of it, a dropped part would not find itself on one.
        """
        shared: dict[bytes, Mask] = {}
        kept: dict[int, Mask] = {}  # by identity, since hashing a mask is slow
        answers = self.answers
        for key, (answer, mask) in list(answers.items()):
            if id(mask) not in kept:
                is_wide = mask.bit_count() > _FEW_BITS
                kept[id(mask)] = shared.setdefault(packed(mask), mask) if is_wide else 0
            if same := kept[id(mask)]:
                answers[key] = answer, same
            elif key not in self._on_cycles:
                del answers[key]
        self._keys_by_mask.clear()
        self._sorted = 0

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
        @wraps(compute)
        def remembered(*args: Any) -> Any:
            tracker, key = args[0].tracker, (compute, args)
            known = tracker.answers.get(key)
            if known is None:
                return tracker.work_out(key, on_cycle, compute, args)
            answer, mask = known
            if mask and mask is not tracker.mask:
                tracker.mask = tracker.mask | mask if tracker.mask else mask
            return answer

        return cast("Query[Owner, Args, Answer]", remembered)

    return decorate

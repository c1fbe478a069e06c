"""What a change to some files makes stale."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from operator import eq
from typing import NamedTuple

from msgspec.structs import replace

from smellscan.facts import values as v
from smellscan.facts.model import FileFacts
from smellscan.facts.sections import TOP, Sections, decode_sections
from smellscan.facts.shapes import COPY_KEYS, probes_for
from smellscan.program.store.keys import MODULE_KEYS, KeyIndex
from smellscan.program.store.masks import (
    ANY_CHANGE,
    EVERYTHING,
    FILE_LIST,
    Mask,
    family_mask,
    file_mask,
    header_mask,
    holders_mask,
    key_mask,
    kind_mask,
    lack_mask,
    listing_mask,
    mention_mask,
    own_copies_mask,
    presence_mask,
    section_mask,
    text_mask,
)

# These are asked of nearly every name and seldom change, so they go with the file's own bit.
WHOLE_FILE_KEYS = ("global:", "loads:", "unparsed:")
_NAMING_FILES = ("__init__.py", "__init__.pyi", "pyproject.toml", "setup.py", "setup.cfg")
# Each mask is tried against each key and each edit. Past these numbers, a coarser test is quicker.
_MOST_KEYS = 400
_MOST_EDITS = 30


class Edit(NamedTuple):
    """A change to a Python file that leaves its top level alone, but for loose definitions."""

    file: Mask
    aspects: list[Mask]
    sections: Collection[str]  # those that came, went or changed
    copy_keys: list[str]  # those that other scopes hold now
    still_until: int  # what ends before this line has not moved


class Change:
    """Made up file by file."""

    def __init__(self, bits: Mask = ANY_CHANGE) -> None:
        self.bits = bits  # any one of which is enough
        self.keys: set[Mask] = set()
        self.edits: dict[str, Edit] = {}
        self.copy_keys: set[str] = set()  # too many for a Bloom filter; see `add_copies`
        self._single_keys: set[str] = set()  # of those, what one new place in an edited file holds
        self._earlier: dict[str, FileFacts] = {}  # of the `edits`

    def add_file(self, path: str, *, came_or_went: bool) -> None:
        """Take in a file of any kind as changed throughout."""
        self.bits |= file_mask(path)
        if came_or_went:
            parts = path.split("/")
            self.bits |= EVERYTHING if parts[-1] in _NAMING_FILES else FILE_LIST
            for part in parts:
                self.bits |= key_mask("stem:" + part.partition(".")[0])

    def add_edit(self, path: str, before: FileFacts, after: FileFacts) -> None:
        """Take in a Python file's new content, by definition where that can be done."""
        edit = _edit(path, before, after) if len(self.edits) < _MOST_EDITS else None
        if edit is None:
            self.bits |= file_mask(path)
            return
        self.edits[path], self._earlier[path] = edit, before
        self.copy_keys.update(edit.copy_keys)
        for key in edit.copy_keys:
            is_single = len(after.index.get(key, ())) == 1 >= len(before.index.get(key, ()))
            if is_single and not key.startswith("helper:"):
                self._single_keys.add(key)

    def add_keys(self, keys: Iterable[str]) -> None:
        """Take in the index keys that a file has gained or lost."""
        for key in keys:
            if key.startswith(COPY_KEYS):
                self.copy_keys.add(key)
            elif len(self.keys) < _MOST_KEYS:
                self.keys.add(key_mask(key))
            else:
                self.bits |= key_mask(key) & -key_mask(key)
            if key.startswith(MODULE_KEYS):
                self.keys.add(key_mask(MODULE_KEYS))

    def add_copies(self, index: KeyIndex) -> None:
        """Take in the files that hold or probe for the `copy_keys`. Most keys link nothing."""
        unshared = {key for key in self._single_keys if len(index.paths(key)) == 1}
        keys = self.copy_keys - unshared
        probes = probes_for(keys)
        for path in set(index.concerned(keys)):
            old = self._earlier.get(path)  # no work can have reached a new key by way of this file
            if not old or not keys.isdisjoint(old.index) or any(p in old.shapes for p in probes):
                self.bits |= own_copies_mask(path)

    def meets(self, mask: Mask, own: str = "") -> bool:
        """Whether work, perhaps on a file of its `own`, may come out otherwise, positions aside."""
        if mask & self.bits:
            return True
        for path, edit in self.edits.items():
            if (path == own or mask & edit.file) and _has_any(mask, edit.aspects):
                return True
        return _has_any(mask, self.keys)

    def touched_files(self) -> Mask:
        """`bits`, with the edited files taken as changed throughout."""
        bits = self.bits
        for edit in self.edits.values():
            bits |= edit.file
        return bits


def _has_any(mask: Mask, patterns: Collection[Mask]) -> bool:
    return any(map(eq, map(mask.__and__, patterns), patterns))


def _edit(path: str, before: FileFacts, after: FileFacts) -> Edit | None:
    if not (before.sections and after.sections) or _unwatched(before) != _unwatched(after):
        return None
    old, new = decode_sections(before.sections), decode_sections(after.sections)
    kept = [name for name in old.by_name if name in new.by_name]
    is_reordered = kept != [name for name in new.by_name if name in old.by_name]
    if is_reordered or old.by_name[TOP].digest != new.by_name[TOP].digest:
        return None
    keys = list(_keys_with_other_holders(before, old, after, new))
    if any(key.startswith(WHOLE_FILE_KEYS) for key in keys):
        return None
    copy_keys = [key for key in keys if key.startswith(COPY_KEYS)]
    keys = [key for key in keys if not key.startswith(COPY_KEYS)]
    aspects = {text_mask(path)}
    for key in keys:
        aspects.update((holders_mask(key), family_mask(path, key), kind_mask(path, key)))
        if (key in before.index) != (key in after.index):
            aspects.add(presence_mask(key))
    changed = set(old.by_name.keys() ^ new.by_name.keys())
    for name in kept:
        earlier, later = old.by_name[name], new.by_name[name]
        if earlier.digest != later.digest:
            changed.add(name)
        if earlier.listing != later.listing:
            aspects.add(listing_mask(path, name))
            members = {member for member, _ in earlier.loose.items() ^ later.loose.items()}
            aspects.update(
                header_mask(path, name, one) if one in earlier.loose else lack_mask(name, one)
                for one in members
            )
            for facts, sections in ((before, old), (after, new)):
                aspects.update(map(mention_mask, _spelled(facts, sections, name, members)))
    aspects.update(section_mask(path, name) for name in changed if name in old.by_name)
    still_until = 0
    for span, later_span in zip(old.spans, new.spans, strict=False):
        if span != later_span:
            break
        still_until = span.end_line
    return Edit(file_mask(path), list(aspects), changed, copy_keys, still_until)


def _spelled(facts: FileFacts, sections: Sections, section: str, members: set[str]) -> set[str]:
    """The names in some loose definitions' headers. An attribute's is there after a dot too."""
    if members.isdisjoint(sections.by_name[section].loose):
        return set()
    body, names = facts.body(sections.of_body.index(section)), set[str]()
    ends = {one.value for one in body.definitions if one.name in members}
    starts = [*(statement.first_value for statement in body.statements), len(body.values)]
    for statement, (start, stop) in zip(body.statements, pairwise(starts), strict=True):
        if not ends.isdisjoint(statement.operands):
            values = body.values[start:stop]
            names.update(one.name for one in values if isinstance(one, (v.Local, v.Outer, v.Attr)))
            names.update("." + one.name for one in values if type(one) is v.Attr)
    return names


def _unwatched(facts: FileFacts) -> FileFacts:
    """What `watching` lets be read without an aspect."""
    return replace(
        facts,
        bodies=[],
        parents=[],
        index={},
        shapes=b"",
        sections=b"",
        bound_names="",
        line_count=0,
    )


def _keys_with_other_holders(
    before: FileFacts, old: Sections, after: FileFacts, new: Sections
) -> Iterator[str]:
    earlier, later = _places(old), _places(new)
    for key in before.index.keys() | after.index.keys():
        holders = [earlier[number] for number in before.index.get(key, ())]
        if holders != [later[number] for number in after.index.get(key, ())]:
            yield key


def _places(sections: Sections) -> list[tuple[str, int]]:
    """A name for each scope that, unlike its number, outlives an edit of another section."""
    counts: Counter[str] = Counter()
    places = []
    for name in sections.of_body:
        counts[name] += 1
        places.append((name, counts[name]))
    return places

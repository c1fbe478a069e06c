"""Keeps what the checks of each module consulted, and marks those that a change makes stale."""

import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from functools import partial, reduce
from operator import or_

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from smellscan.core.location import Location
from smellscan.engine.cache.records import Check, Consulted, Plan, State
from smellscan.program.store.changes import Change
from smellscan.program.store.masks import Mask, file_mask, packed
from smellscan.program.store.summaries import path_of

_Rows = dict[str, bytes]
_decoder = msgspec.msgpack.Decoder(tuple[_Rows, _Rows, _Rows])


class Masks(Struct):
    """What some rules consulted on one module.

    A rule's check of one section is stale only if the masks of both meet a change. That takes a
    mask for each rule and one for each section, not one for each pair.
    """

    of_checks: dict[str, Mask] = {}  # by rule
    of_scope_checks: dict[str, Mask] = {}  # by rule
    of_sections: dict[str, Mask] = {}

    @classmethod
    def load(cls, stored: Consulted | None) -> "Masks":
        """Undo `stored`."""
        tables = _rows(stored) if stored else ()
        return cls(*({name: int.from_bytes(row) for name, row in rows.items()} for rows in tables))

    def stored(self) -> Consulted:
        """Most of a mask is zeros."""
        tables = [{name: packed(mask) for name, mask in rows.items()} for rows in astuple(self)]
        union = reduce(or_, [*self.of_checks.values(), *self.of_scope_checks.values()], 0)
        packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
        data = packer.compress(msgspec.msgpack.encode(tables)) + packer.flush()
        return Consulted(packed(union), data)


def job_name(rule: str, section: str) -> str:
    """The key among a module's checks of a rule's `check_scope` on one section."""
    return f"{rule}\0{section}"


def rule_of(name: str) -> str:
    """The rule that makes one of a file's checks."""
    return name.partition("\0")[0]


def mark_stale(
    state: State, change: Change, replaced: set[str], first: Collection[str] = ()
) -> Callable[[], None]:
    """`replaced` are the files that have changed throughout.

    If some files are to be reported on `first`, the checks that have no bearing on them are
    marked only when the result is called.
    """
    state.checks = {
        path: checks
        for path, checks in state.checks.items()
        if path in state.inputs or path not in replaced
    }
    later = {
        path
        for path, checks in (state.checks.items() if first else ())
        if path not in first and not _reports_on(checks, first)
    }
    _mark_checks(state, change, state.checks.keys() - later)
    summaries = state.summaries = dict(state.summaries)
    touched = change.touched_files()
    for key, (digest, mask) in list(summaries.items()):
        if path_of(key) in replaced:  # its users are stale whatever it says now
            del summaries[key]
        elif file_mask(path_of(key)) & touched or (mask and change.meets(int.from_bytes(mask))):
            summaries[key] = digest, None
    return partial(_mark_checks, state, change, later)


def _reports_on(checks: Mapping[str, Check], paths: Collection[str]) -> bool:
    return any(one.location.path in paths for check in checks.values() for one in check.findings)


def _mark_checks(state: State, change: Change, paths: Set[str]) -> None:
    plans = state.selection.plans
    for path in paths & state.checks.keys():
        checks = state.checks[path]
        stale = [
            name for name, check in checks.items() if _is_stale(check, plans[rule_of(name)], change)
        ]
        stale += _stale_jobs(path, state.consulted.get(path, {}), plans, change)
        if stale:
            state.checks[path] = checks | {name: _due(name, checks.get(name)) for name in stale}


def _due(name: str, check: Check | None) -> Check:
    has_read = bool(check and check.has_read_input)
    return Check(unfinished=(rule_of(name),), has_read_input=has_read)


def _is_stale(check: Check, plan: Plan, change: Change) -> bool:
    if check.mask and _meets(check.mask, plan, change):
        return True
    output = check.findings, check.exemptions
    encoded = msgspec.msgpack.encode(output) if change.edits else b""
    return any(
        place.path == path and place.end_line >= edit.still_until
        for path, edit in change.edits.items()
        if path.encode(errors="replace") in encoded
        for place in _locations(output)
    )


def _stale_jobs(
    path: str, lanes: Mapping[str, Consulted], plans: Mapping[str, Plan], change: Change
) -> Iterator[str]:
    if edit := change.edits.get(path):
        scoped = [rule for rule, plan in plans.items() if "check_scope" in plan.methods]
        yield from (job_name(rule, section) for rule in scoped for section in edit.sections)
    has_plugins = not all(plan.module for plan in plans.values()) if change.edits else False
    for stored in lanes.values():
        if not (edit or has_plugins or change.meets(int.from_bytes(stored.union))):
            continue
        of_checks, of_scope_checks, of_sections = _rows(stored)
        for rule, row in of_checks.items():
            if _meets(row, plans[rule], change, path):
                yield rule
        rules = [r for r, row in of_scope_checks.items() if _meets(row, plans[r], change, path)]
        for section, row in of_sections.items() if rules else ():
            if has_plugins or change.meets(int.from_bytes(row), path):
                yield from (job_name(rule, section) for rule in rules)


def _rows(stored: Consulted) -> tuple[_Rows, _Rows, _Rows]:
    return _decoder.decode(zlib.decompress(stored.masks))


def _meets(row: bytes, plan: Plan, change: Change, own: str = "") -> bool:
    """A plug-in may make what it likes of a line's number, so it goes by whole files."""
    mask = int.from_bytes(row)
    is_touched = not plan.module and (own in change.edits or mask & change.touched_files())
    return bool(is_touched) or change.meets(mask, own)


def _locations(record: object) -> Iterator[Location]:
    if type(record) is Location:
        yield record
    elif isinstance(record, Struct | tuple):
        for field in astuple(record) if isinstance(record, Struct) else record:
            yield from _locations(field)

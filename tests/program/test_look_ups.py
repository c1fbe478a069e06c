"""Asking for many keys or names at once gives, and consults, what asking for each does."""

import pytest
from support import build_program

SHOP = """
def first(rows):
    rows.sort()
    print(len(rows))

class Till:
    def second(self):
        return max(len(self.rows), 1)

def third():
    return open("till")
"""
KEYS = frozenset({"call:len", "call:max", "call:absent", "global:absent"})


@pytest.fixture
def shop(tmp_path):
    return build_program(tmp_path, {"shop.py": SHOP}).project.module("shop.py")


def test_keys_and_their_scopes(shop):
    assert shop.keys_among(KEYS) == {"call:len", "call:max"}
    assert [scope.name for scope in shop.scopes_with_any(KEYS)] == ["first", "second"]


def test_absent_keys_are_consulted_too(shop):
    with shop.tracker.recording() as each:
        present = {key for key in KEYS if key in shop.facts.index}
    with shop.tracker.recording() as at_once:
        assert shop.keys_among(KEYS) == present
    assert at_once.mask == each.mask != 0


def test_calls_come_in_the_order_that_they_are_made(shop):
    first = shop.scope.children[0]
    calls = first.calls_among(frozenset({"print", "len", "sort", "absent"}))
    assert [first.last_name(call_id) for call_id, _ in calls] == ["sort", "len", "print"]


def test_a_scope_that_was_unloaded_is_read_again(shop):
    third = shop.scope.children[-1]
    ((call_id, _),) = third.calls()
    third.unload()
    assert third.last_name(call_id) == "open"

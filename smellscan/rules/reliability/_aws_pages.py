"""Finds boto3 calls that read only the first page of a listing."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from smellscan.core.finding import Level
from smellscan.core.patterns import regex
from smellscan.dataflow.slices import words_in
from smellscan.dataflow.uses import consumers, mentions
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.rules.reliability._code import live_callers, scopes_calling
from smellscan.rules.reliability._knowledge import Reliability

if TYPE_CHECKING:
    from smellscan.frameworks.boto3.clients import Pagination

_LISTING_CALLS = tuple(
    "call:" + start
    for start in ("list_", "describe_", "get_", "scan", "query", "search", "filter_", "lookup_")
)
_LIMITS = regex(r"max[a-z]*|limit|pagesize", re.IGNORECASE)


def first_pages(
    program: Program, module: Module
) -> Iterator[tuple[Scope, Id, Pagination, Level | None]]:
    """Each call of a pageable operation whose items are used and whose token is not.

    The level says how sure the listing is to outgrow a page, and is None if nothing shows that.
    """
    if not any(program.project.paths_with("import:" + name) for name in ("boto3", "aioboto3")):
        return
    from smellscan.frameworks.boto3.calls import pagination_of

    names = {key.partition(":")[2] for key in module.keys_starting(*_LISTING_CALLS)}
    for scope in scopes_calling(module, *names):
        for call_id, call in scope.calls_named(*names):
            if call.args or not scope.get(call.func, v.Attr):
                continue
            paging = pagination_of(program, scope, call)
            if (
                paging
                and not _is_limited(scope, call, paging)
                and _stops(program, scope, call_id, paging)
            ):
                yield scope, call_id, paging, _level(program, _keywords(scope, call), paging)


def token_of(paging: Pagination) -> str:
    """The key of the reply that says where the next page starts."""
    return str(re.split(r"\s", paging.output_tokens[0])[0])


def _keywords(scope: Scope, call: v.Call) -> list[str]:
    keywords = [keyword.name for _, keyword in scope.each(call.keywords, v.Keyword)]
    # `**request` may hold whatever the function mentions.
    mentioned = words_in(scope, range(len(scope.values))).split() if "" in keywords else []
    return keywords + [word for word in mentioned if word[0].isupper()]


def _is_limited(scope: Scope, call: v.Call, paging: Pagination) -> bool:
    return any(
        name == paging.limit_key or _LIMITS.fullmatch(name) for name in _keywords(scope, call)
    )


def _level(program: Program, keywords: list[str], paging: Pagination) -> Level | None:
    table = program.knowledge.load(Reliability)
    if paging.method in table.complete_listings:
        return None
    if paging.method not in table.growing_listings:
        return None if keywords else Level.NOTE  # of all that the account has
    is_whole = keywords == ["Bucket"] or paging.method == "scan"
    return Level.WARNING if is_whole else Level.NOTE


def _stops(program: Program, scope: Scope, call_id: Id, paging: Pagination) -> bool:
    """Whether the reply's items are used, while nothing near looks at its token."""
    paths = (*paging.input_tokens, *paging.output_tokens, paging.more_results)
    tokens = {
        word for path in paths for word in re.findall(r"(\w+)(?:$|\s)", path) if word != "Key"
    }
    if _mentions(scope, tokens):
        return False
    if any(scope.origin(result) == call_id for result in scope.body.returns):
        sites = live_callers(program, scope)
        return not any(_mentions(site.scope, tokens) for site in sites) and any(
            _uses_items(site.scope, site.id, paging) for site in sites
        )
    return _uses_items(scope, call_id, paging)


def _mentions(scope: Scope, tokens: set[str]) -> bool:
    return not tokens.isdisjoint(words_in(scope, range(len(scope.values))).split())


def _uses_items(scope: Scope, reply: Id, paging: Pagination) -> bool:
    """Whether the list in a reply is used for more than its first item or its being empty."""
    keys = {key for path in paging.result_keys for key in re.findall(r"\w+", path)}
    found = []
    for number in _users(scope, reply):
        value = scope.values[number]
        if type(value) is v.Subscript and scope.literal(value.index) in keys:
            found.append(number)
        elif type(value) is v.Attr and value.name == "get":
            for at, call in scope.each(_users(scope, number), v.Call):
                found += [at] * (scope.literal(scope.argument(call, 0)) in keys)
        elif type(value) is v.Call:
            return False  # handed on whole, perhaps to something that pages
    return any(_is_used_whole(scope, items) for items in found)


def _is_used_whole(scope: Scope, items: Id) -> bool:
    if any(scope.origin(result) == items for result in scope.body.returns):
        return True
    if any(scope.origin(store.value) == items for store in scope.body.stores):
        return True
    for number in _users(scope, items):
        value = scope.values[number]
        is_first = type(value) is v.Subscript and scope.literal(value.index) == 0
        is_test = type(value) is v.Unary or scope.last_name(number) == "bool"
        if not (is_first or is_test):
            return True
    return False


def _users(scope: Scope, value_id: Id) -> list[Id]:
    """The values that are made directly from one, whatever names it goes by."""
    found = []
    for user, value, _ in consumers(scope, mentions(scope, value_id, surely=False)):
        found += (
            _users(scope, user) if isinstance(value, (v.Choice, v.Await, v.Keyword)) else [user]
        )
    return found

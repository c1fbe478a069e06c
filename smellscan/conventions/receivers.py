"""Guesses what a call does from its receiver's name, where the type of that is not known."""

import re

from smellscan.dataflow.effects_table import CallGuesser, Effects, Kind, KnownCalls
from smellscan.dataflow.strings import text_of
from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Function, Unknown, without_none


class Receivers(CallGuesser):
    """Goes by the `receivers` patterns of `rules/knowledge/effects.toml`."""

    def resembles(self, program: Program, scope: Scope, call: v.Call, entry: KnownCalls) -> bool:
        """Whether the receiver is named like one of the entry's, and its type does not object."""
        method = scope.get(call.func, v.Attr)
        if method is None or not _is_named_so(program, scope, call, method, entry):
            return False
        if all(
            type(atom) is Unknown for atom in without_none(type_of(program, scope, method.base))
        ):
            return True
        receiver = scope.last_name(method.base)
        if method.name != "log" and receiver in ("stdout", "stderr"):
            return True
        is_logger = entry.kind is Kind.LOG and receiver == "logger"  # as in `app.logger.info`
        return is_logger and not any(
            type(atom) is Function and atom.scopes[-1].module.in_project
            for atom in type_of(program, scope, call.func)
        )


def _is_named_so(
    program: Program, scope: Scope, call: v.Call, method: v.Attr, entry: KnownCalls
) -> bool:
    receiver, target = scope.last_name(method.base), scope.argument(call, 0)
    is_named_so = re.search(entry.receivers or "", receiver)
    may_tell = entry.verb == "name" and (is_named_so or method.name != "get")
    address = text_of(program, scope, target) if may_tell else ""
    if address.startswith("http"):
        return "://" in address and method.name != "get"
    if not is_named_so:
        return False
    if entry.verb != "name" or method.name == "post" or "http" in receiver:
        return True
    table = program.knowledge.load(Effects)
    return (
        "/" in address
        or re.search(table.url_names, scope.last_name(target)) is not None
        or any(word.name in table.http_keywords for _, word in scope.each(call.keywords, v.Keyword))
    )


MODEL = Receivers()

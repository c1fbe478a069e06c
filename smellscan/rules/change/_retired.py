"""The names that a change takes out of the shipped code, or deprecates."""

from collections.abc import Iterator

from smellscan.core.patterns import regex
from smellscan.program.program import Program
from smellscan.rules.change._matching import Pairing, Words, changed_modules, features, parameters

_KEY_KINDS = ("def", "store", "text")
_SETTING = regex(r"\b\w+_\w+\b|(?<=['`])\w+(?=['`])")


def retired_words(pairing: Pairing) -> Words:
    """Functions, classes, attributes, keys and parameters whose tests may go with them."""
    removed = (one.name for one in pairing.removed if not one.module.is_test)
    return frozenset(
        {*removed, *_lost_keys(pairing), *_lost_parameters(pairing), *_deprecated(pairing)}
    )


def _lost_keys(pairing: Pairing) -> Iterator[str]:
    renamed = {old.name for old in pairing.pairs}
    for module in changed_modules(pairing.before, pairing.paths):
        for key in () if module.is_test else module.facts.index:
            kind, _, name = key.partition(":")
            if kind in _KEY_KINDS and name not in renamed and not _has(pairing.after, name):
                yield name
    for old, new in pairing.holders.items():
        if not old.module.is_test:
            lost = old.body.bindings.keys() - new.body.bindings.keys() - renamed
            yield from (name for name in lost if old.kind == "class" or name.isupper())


def _has(program: Program, name: str) -> bool:
    project = program.project
    paths = (path for kind in _KEY_KINDS for path in project.paths_with(f"{kind}:{name}"))
    return any(not module.is_test for module in filter(None, map(project.module, paths)))


def _lost_parameters(pairing: Pairing) -> Iterator[str]:
    for old, new in pairing.edited.items():
        if not old.module.is_test:
            yield from parameters(old) - parameters(new)


def _deprecated(pairing: Pairing) -> Iterator[str]:
    """What new warnings name: `"'use_cache' is deprecated"`."""
    for function, old in pairing.written.items():
        gained = features(function) - (features(old) if old else frozenset())
        for text in () if function.module.is_test else gained:
            if isinstance(text, str) and "deprecated" in text:
                yield from _SETTING.findall(text.partition("deprecated")[0]) or [function.name]

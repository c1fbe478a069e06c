"""What tests say of themselves."""

from typing import ClassVar

from smellscan.conventions.comments import comments_of, joined
from smellscan.conventions.words import Phrases, Words, as_prose, has_word
from smellscan.core.knowledge import Table
from smellscan.frameworks.pytest.cases import marks
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope

_SUPPORT_KEYS = ("import:pytest", "import:_pytest", "base:TestCase", "base:DiscoverRunner")


class Wording(Table, frozen=True):
    """See `rules/knowledge/test-wording.toml`."""

    table_name: ClassVar[str] = "test-wording"

    smoke: Phrases
    comparison: Phrases
    checking: Phrases
    postponing: Phrases
    repetition: Phrases
    weak_repetition: Phrases
    time: Phrases
    lifetime: Phrases
    stamp: Phrases
    waiting: Phrases
    passive: Phrases
    support: Words


def supports_tests(program: Program, module: Module) -> bool:
    """Whether a file is among the tests, or is a plug-in or helper for those of its users."""
    return module.in_project and (
        module.is_test
        or has_word(module.path, program.knowledge.load(Wording).support)
        or any(key in module.facts.index for key in _SUPPORT_KEYS)
    )


def description(test: Scope) -> str:
    """A test's name, its class's, its docstring, its marks and its comments, as prose."""
    names = [scope.last_name(mark) for scope, mark in marks(test)]
    remarks = joined(comments_of(test))
    return as_prose(". ".join([test.qualname, test.header.docstring, *names, remarks]))

"""What can stand in the way of a proof that a name is absent, from a module or a class alike.

Each doubt has a witness: a store, hook, subclass or call that may concern this very owner. None
goes by how the project spells its identifiers.
"""

from collections.abc import Iterable
from typing import ClassVar

from msgspec import Struct

from smellscan.absence.library_search import is_in_binary
from smellscan.core.exemption import Reason
from smellscan.core.knowledge import Table
from smellscan.program.names.version_tests import is_live
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import is_protocol, public_names
from smellscan.program.types.model import Atom, ClassValue, Instance, Unknown


class Doubt(Reason):
    """Why a name that was not found is still not proven absent. See the page of unknown-member."""

    UNREADABLE = "unreadable-code"
    ELSEWHERE = "bound-elsewhere"
    RUN_TIME = "run-time-name"
    OPEN = "open-class"
    INTERFACE = "interface"
    HOOK = "attribute-hook"
    METACLASS = "metaclass"
    DECORATOR = "decorator"
    FRAMEWORK = "framework-member"
    REGISTERED = "registered-member"
    STORED = "outside-store"
    COMPUTED = "computed-store"
    HANDED_OVER = "handed-over"
    SUBCLASS = "subclass-member"
    ABSTRACT = "awaits-subclass"
    OBSERVED = "observed-otherwise"
    REPLACED = "value-replaced"
    REFILLED = "container-refilled"
    STEERED = "steered-by-argument"
    PARSED = "parsed-data"


class Wanted(Struct, frozen=True, cache_hash=True):
    """A name that is read, and what matters about the place."""

    name: str
    is_called: bool = False
    is_test: bool = False
    nearby: tuple[str, ...] = ()  # the packages whose subclasses a declared class may stand for
    fetched_in: Scope | None = None  # the scope that has just had the owner from its framework
    is_on_class: bool = False  # looked up in classes alone, where what instances get is no help

    def may_follow(self, writer: Scope) -> bool:
        """Whether the read may come after some code has run. Shipped code runs without tests."""
        return self.is_test or not writer.module.is_test

    @property
    def ignores_data(self) -> bool:
        """Whether data that is set on instances is no help: it is no method, nor on the class."""
        return self.is_called or self.is_on_class

    @property
    def is_special(self) -> bool:
        """Whether the language reserves the name."""
        return self.name.startswith("__") and self.name.endswith("__")


class MembersTable(Table, frozen=True):
    """See `rules/knowledge/members.toml`."""

    table_name: ClassVar[str] = "members"

    interfaces: list[str]
    open: list[str]
    closed: list[str]
    data_only: list[str]
    run_time: list[str]
    contracts: list[str]
    fully_stubbed: list[str]
    doubles: list[str]
    class_settings: list[str]
    class_makers: dict[str, str]
    registrars: dict[str, str]
    replacements: dict[str, str]
    renames: dict[str, str]

    def lists_as_mistake(self, owners: Iterable[str], name: str) -> bool:
        """Whether a name is known to be written in error for a member of one of `owners`."""
        paths = (f"{owner}.{name}" for owner in owners)
        return any(path in self.replacements or path in self.renames for path in paths)


def is_bound_on_some_platform(program: Program, scope: Scope, name: str) -> bool:
    """Whether a scope binds a name, here or on another platform."""
    return any(
        is_live(program, scope, scope.values[one], any_platform=True)
        for one in scope.body.bindings.get(name, ())
    )


def is_private_to_stub(program: Program, stub: Module, name: str) -> bool:
    """Whether a library's stub leaves a name out by convention."""
    is_full = stub.name in program.knowledge.load(MembersTable).fully_stubbed
    return stub.is_stub and not is_full and name.startswith("_")


def may_be_compiled_in(program: Program, stub: Module, name: str) -> bool:
    """Stubs of compiled code leave out private names, and those written by hand often more."""
    return (
        stub.in_project
        or is_private_to_stub(program, stub, name)
        or is_in_binary(program, stub, name, is_module_level=False)
    )


def is_interface(program: Program, cls: Scope) -> bool:
    """Whether a value declared as this class may be of any class."""
    interfaces = program.knowledge.load(MembersTable).interfaces
    is_listed = cls.module.name in interfaces or not set(public_names(cls)).isdisjoint(interfaces)
    is_concrete = cls.module.in_project or cls.name in ("dict_keys", "dict_values", "dict_items")
    return (is_listed and not is_concrete) or is_protocol(program, cls)


def is_mock(program: Program, atom: Atom) -> bool:
    """Whether it comes from a library of test doubles, installed or not."""
    packages = tuple(name + "." for name in program.knowledge.load(MembersTable).doubles)
    if isinstance(atom, (Instance, ClassValue)):
        return not atom.cls.module.in_project and atom.cls.full_name.startswith(packages)
    return type(atom) is Unknown and atom.name.startswith(packages)

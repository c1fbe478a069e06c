"""The `api` rules where a library does other than its stub or its first definition says."""

import pytest
from support import make_environment, scan_project, write_project

SITE = {
    "relay/__init__.py": """
        import warnings

        from relay.engines import Printer

        __all__ = ("Printer", "send")

        def install(backend):
            import relay
            for name in __all__[1:]:
                setattr(relay, name, getattr(backend, name))

        class Printer:
            def show(self): ...

        class Events:
            def __getattr__(self, name):
                raise NotImplementedError

        def events() -> Events: ...

        class Sheet(dict):
            @property
            def number(self): ...

        current = Sheet()

        class Resource:
            def fetch(self):
                warnings.warn("use a subclass", DeprecationWarning)

            def drop(self):
                warnings.warn("use delete", DeprecationWarning)

        class Invoice(Resource):
            def fetch(self):
                return 1
        """,
    "relay/engines.py": """
        class Printer:
            def __init__(self, options): ...
        """,
    "relay/loops.py": """
        def __getattr__(name):
            if name != "Policy":
                raise AttributeError(name)
            class Policy: ...
            globals()["Policy"] = Policy
            return globals()[name]
        """,
    "relay/old.py": """
        from relay.aliases import keep

        keep(__name__, {"Matcher": dict})
        """,
    "relay/aliases.py": "def keep(module, names): ...",
    "post/__init__.py": """
        class Letter: ...

        class Box:
            def bound(self):
                return self

            def empty(self): ...

        class Options:
            def __getattr__(self, name):
                return load(name)

        class Guarded:
            def allows(self): ...
        """,
    "post/forms.py": """
        class Draft:
            def attach(self): ...

        class Field:
            def __new__(cls, form=None):
                return super().__new__(cls) if form else Draft()

        class Address(Field): ...
        """,
    "post-stubs/forms.pyi": """
        from typing import Self

        class Field:
            def __new__(cls, form: object = None) -> Self: ...

        class Address(Field): ...
        """,
    "post-stubs/__init__.pyi": """
        class Letter: ...

        class Box:
            def bound(self) -> Letter: ...
            def empty(self) -> None: ...

        class Options:
            BOX_CLASS: str

        class Guarded:
            def allows(self) -> bool: ...
        """,
}
CASES = {
    "a class makes an object of another": """
        from post.forms import Address

        class Street(Address): ...

        Address().attach()  # value-replaced
        Street().attach()  # value-replaced
        Street().detach()  # error
        """,
    "a module promises a name": """
        import relay

        relay.send()  # computed-store
        relay.receive()  # error
        """,
    "a class is defined over an import": """
        import relay

        class Quiet(relay.Printer): ...

        Quiet().show()
        Quiet(1)  # error
        """,
    "a hook is left to subclasses": """
        import relay

        relay.events().on_close()  # attribute-hook
        """,
    "only a test gives the class": """
        import relay

        def numbers(item):
            if isinstance(item, dict):
                print(item.number)  # subclass-member
                print(item.colour)  # error
        """,
    "a separate stub names the wrong result": """
        import post

        post.Box().bound().empty()  # observed-otherwise
        post.Box().bound().burn()  # error
        """,
    "a separate stub declares what a hook serves": """
        import post

        post.Options().BOX_CLASS.empty(None)  # attribute-hook
        post.Options().BOX_CLASS.burn()  # error
        """,
    "a mixin builds on a library's, which has a stub": """
        import post

        class OwnerOnly(post.Guarded):
            def allows(self):
                return self.owner()  # awaits-subclass
        """,
    "a failed import comes first, under a broad handler": """
        import relay

        try:
            import relay.build

            print(relay.build.number)  # other-environment
        except Exception:
            print(relay.edition)  # error
        """,
    "a handler looks for a name where it once was": """
        import datetime, relay

        try:
            zone = datetime.timezone.utc
        except AttributeError:
            zone = relay.utc  # other-environment
        """,
    "a module makes a name when it is asked for": """
        from relay import loops, old

        loops.Policy()  # attribute-hook
        old.Matcher()  # handed-over
        old.Finder()  # error
        """,
    "an object that a tried import gives rules out the older way": """
        import relay

        try:
            from relay import current
        except ImportError:
            current = None

        def sheet():
            if current is None:
                return relay.stack  # other-environment
            return relay.pile  # error
        """,
    "a keyword is added for another version": """
        import sys, relay

        def listen(is_loud):
            old = {}
            loud = {}
            if sys.version_info < (3,):
                old["strict"] = True
            if is_loud:
                loud["echo"] = True
            relay.events(**old)  # other-environment
            relay.events(**loud)  # warning
        """,
    "a subclass replaces a deprecated method": """
        import relay

        def refresh(resource: relay.Resource):
            resource.fetch()
            resource.drop()  # note
        """,
}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return make_environment(tmp_path_factory.mktemp("environment"), SITE)


@pytest.mark.parametrize("case", CASES)
def test_each_marked_line_draws_its_level_or_exemption(case, environment, tmp_path):
    project = write_project(tmp_path, {"main.py": CASES[case]})
    rules = ["unknown-member", "bad-call", "deprecated-api"]
    result = scan_project(project, rules, python=environment)

    lines = enumerate((project / "main.py").read_text().splitlines(), 1)
    marked = {number: line.partition("  # ")[2] for number, line in lines if "  # " in line}
    drawn = {exemption.location.line: exemption.reason for exemption in result.exemptions}
    drawn |= {finding.location.line: finding.level.name.lower() for finding in result.findings}
    assert drawn == marked


def test_a_base_that_is_a_class_only_in_a_separate_stub(tmp_path):
    site = {
        "contracts/__init__.py": "Contract = make_contract()\nclass Real: ...\n",
        "contracts-stubs/__init__.pyi": "class Contract: ...\nclass Real: ...\n",
    }
    code = """
        from contracts import Contract, Real
        class Door(Contract):
            def open(key): ...
        class Gate(Real):
            def open(key): ...
        def enter(door: Door):
            door.open("brass")
            Gate().open("iron")
        """
    python = make_environment(tmp_path / "env", site)
    project = write_project(tmp_path / "project", {"a.py": code})
    findings = scan_project(project, ["bad-call"], python=python).findings
    assert [finding.message.split()[0] for finding in findings] == ["`Gate.open`"]

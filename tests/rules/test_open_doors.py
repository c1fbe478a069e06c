"""A proof stops where a hook, a plug-in or a subclass may supply the name, and only there."""

import pytest
from support import make_environment, scan_project, write_project


def metadata(name, version, *needs):
    lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {need}" for need in needs)]
    folder = f"{name}-{version}.dist-info"
    return {f"{folder}/METADATA": "\n".join(lines), f"{folder}/RECORD": f"{name}/__init__.py,,\n"}


SITE = {
    **metadata("shelf", "3.15.2"),
    **metadata("shelfweb", "1.0", "shelf"),
    **metadata("shelfsearch", "1.0", "shelfweb"),
    "shelf/__init__.py": """
        from shelf._old import keep
        from shelf._tables import NAMES

        __version__ = "3.15.2"
        keep(NAMES)

        class Query:
            def all(self): ...

        class Index:
            def size(self): ...

        class Base: ...

        class Rack:
            index: Index = Index()

        def query() -> Query: ...

        class Tape:
            class _Info:
                length = 0

            def __init__(self):
                self.info = self._Info()

            def fresh_info(self):
                return self._Info()

        class Stereo:
            channels = 2

        class Cassette(Tape):
            _Info = Stereo
        """,
    "shelf/_tables.py": 'NAMES = {"Drawer": "Rack"}\n',
    "shelf/_old.py": """
        import sys

        def keep(names):
            namespace = sys._getframe(1).f_globals
            namespace["__getattr__"] = lambda name: namespace[names[name]]
        """,
    "shelf/parts.py": """
        from elsewhere import forward

        forward(["Bracket"])

        def describe():
            return "Screw"
        """,
    "shelfweb/__init__.py": "",
    "shelfsearch/__init__.py": """
        import shelf

        class SearchQuery(shelf.Query):
            def search(self): ...

        class WordIndex:
            def words(self): ...

        def install():
            shelf.Rack.index = WordIndex()
        """,
}
SHIM = """
VERSION = tuple(int(part) for part in shelf.__version__.split("."))
if VERSION {}:
    class Default:
        def __call__(self):
            return self.cover
    Default()
"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return make_environment(tmp_path_factory.mktemp("doors") / "env", SITE)


@pytest.mark.parametrize(
    ("spared", "reported"),
    [
        ("shelf.Drawer", "shelf.Cupboard"),
        ("from shelf.parts import Bracket", "from shelf.parts import Screw"),
        ("import shelfsearch\nshelf.query().search()", "shelf.query().search()"),
        (
            "import shelfsearch\nshelf.Rack.index.words()",
            "import shelfsearch\nshelf.Rack.index.no()",
        ),
        ("shelf.Cassette().info.channels", "shelf.Cassette().info.bitrate"),
        ("shelf.Cassette().fresh_info().channels", "shelf.Tape().fresh_info().channels"),
        ("import os\nos.path.stat.S_ISLNK", "import os\nos.path.lstat"),
        (SHIM.format("< (3, 11)"), SHIM.format(">= (3, 11)")),
        (
            "if not issubclass(shelf.Query, shelf.Base):\n    shelf.OldQuery",
            "if not issubclass(type(input()), shelf.Base):\n    shelf.OldQuery",
        ),
    ],
)
def test_a_library_may_supply_the_name(tmp_path, environment, spared, reported):
    for number, (source, count) in enumerate([(spared, 0), (reported, 1)]):
        project = write_project(tmp_path / str(number), {"a.py": f"import shelf\n{source}\n"})
        assert len(scan_project(project, ["unknown-member"], python=environment).findings) == count


@pytest.mark.parametrize(
    ("module", "count"),
    [
        ("from helper import by_name\nby_name(__name__)", 0),
        ("from helper import by_frame\nby_frame()", 0),
        ("globals()['__getattr__'] = str", 0),
        ("def arm():\n    global __getattr__\n    __getattr__ = str", 0),
        ("from helper import announce\nannounce(__name__)", 1),
    ],
)
def test_a_module_may_be_given_its_hook(tmp_path, module, count):
    helper = """
        import sys
        def by_name(name):
            sys.modules[name].__getattr__ = str
        def by_frame():
            sys._getframe(1).f_globals["__getattr__"] = str
        def announce(name):
            print(sys.modules[name])
    """
    files = {"helper.py": helper, "old.py": module, "a.py": "import old\nold.anything\n"}
    assert len(scan_project(write_project(tmp_path, files), ["unknown-member"]).findings) == count


@pytest.mark.parametrize(
    ("body", "uses", "levels"),
    [
        ("db.query()", "rows(db).limit(1), rows(db).first(), rows(db).count()", []),
        ("db.query()", "rows(db).count()", ["warning"]),
        ("db.query()", "rows(db).count(), rows(db).append(1)", ["error"]),
        ("[db]", "rows(db).limit(1), rows(db).first(), rows(db).count()", ["error"] * 3),
    ],
)
def test_a_result_that_its_body_does_not_show_goes_by_its_uses(tmp_path, body, uses, levels):
    source = f"def rows(db) -> list:\n    return {body}\ndef use(db):\n    return {uses}\n"
    result = scan_project(write_project(tmp_path, {"a.py": source}), ["unknown-member", "bad-call"])
    assert [one.level for one in result.findings] == levels


@pytest.mark.parametrize(
    ("source", "offered"),
    [
        ("import requests\ndef view(): return request.user", ""),
        ("def view(): return print(alias)", ""),
        ("def view(): return rename()", ""),
        ("def view(): return rename('a')", "commands"),
        ("def get_domains(): ...\nimport a\ndef use(): a.get_domains_by_id(1)", ""),
        ("def get_domains(): ...\nimport a\ndef use(): a.get_domains_sorted()", "get_domains"),
        ("import a\ndef get_domains(): a.get_domains_sorted()", ""),
    ],
)
def test_a_name_is_offered_only_if_it_fits_the_use(tmp_path, source, offered):
    command = "import click\n@click.command()\ndef alias(name): ...\ndef rename(name): ...\n"
    project = write_project(tmp_path, {"a.py": source, "commands.py": command})
    (finding,) = scan_project(project, ["unknown-member", "undefined-name"]).findings
    assert finding.help.split("`")[1:2] == [offered] * bool(offered)

"""Doubts of the `api` rules that a fixture cannot show: levels, and other installed packages."""

import pytest
from support import make_environment, scan_project, write_project

CLASSES = """
class Flow:
    name = ""

class Plugin:
    def start(self): ...
    def stop(self): ...
"""


@pytest.mark.parametrize(
    ("reads", "caller", "level"),
    [
        ("flow.start, flow.stop", "", None),
        ("flow.chat, flow.text, flow.sender", "", "warning"),
        ("flow.start", "", "warning"),
        ("flow.chat, flow.text", "", "warning"),
        ("flow.chat, flow.name", "", "error"),
        ("flow.chat", "use(Flow())", "error"),
        ("flow.start, flow.stop, flow.name", "", "error"),
        ("flow.start, flow.stop", "use(Flow())", "error"),
    ],
)
def test_the_level_goes_by_what_bears_an_annotation_out(tmp_path, reads, caller, level):
    source = f"{CLASSES}\ndef use(flow: Flow):\n    return {reads}\n\n{caller}\n"
    findings = scan_project(write_project(tmp_path, {"a.py": source}), ["unknown-member"]).findings
    assert {one.level for one in findings} == {level} - {None}


def test_one_parameter_does_not_bear_out_another_that_is_declared_alike(tmp_path):
    uses = "def show(flow: Flow): flow.name\ndef talk(flow: Flow): flow.chat\n"
    project = write_project(tmp_path, {"a.py": CLASSES + uses})
    assert [one.level for one in scan_project(project, ["unknown-member"]).findings] == ["warning"]


@pytest.mark.parametrize(
    ("result", "name", "levels"),
    [
        ("reply.json()", "split", []),
        ("reply.json()", "push", ["warning"]),
        ("{}", "split", ["error"]),
    ],
)
def test_parsed_data_that_is_used_as_another_type_is_spared(tmp_path, result, name, levels):
    source = f"def read(reply) -> dict: return {result}\ndef use(reply): read(reply).{name}()\n"
    findings = scan_project(write_project(tmp_path, {"a.py": source}), ["unknown-member"]).findings
    assert [one.level for one in findings] == levels


@pytest.mark.parametrize(("argument", "level"), [("True", "error"), ("input()", "warning")])
def test_a_class_behind_a_wrong_annotation_is_an_error_only_on_every_path(
    tmp_path, argument, level
):
    make = "def make(is_odd) -> Plugin: return Flow() if is_odd else Plugin()"
    project = write_project(tmp_path, {"a.py": f"{CLASSES}{make}\nmake({argument}).start()\n"})
    assert [one.level for one in scan_project(project, ["unknown-member"]).findings] == [level]


BAG = "class Bag: ...\n"
# The installed files, and a module that reads `real`, which they supply at run time.
SUPPLIED = {
    "a kept instance": (
        {
            "lib/kinds.py": BAG,
            "lib/__init__.py": "from .kinds import Bag\nbag = Bag()\n"
            "def fill(names):\n    for name in names: setattr(bag, name, 1)\n",
        },
        "lib.bag.real",
    ),
    "a helper of the constructor": (
        {
            "lib/__init__.py": "def fill(target, names):\n"
            "    for name in names: setattr(target, name, print)\n"
            "class Bag:\n    def __init__(self, names): fill(self, names)\n"
        },
        "lib.Bag(['real']).real()",
    ),
    "a loader": (
        {
            "lib/__init__.py": "class Bag:\n"
            "    def add(self, name, query): setattr(self, name, query)\n"
            "    def load(self, queries):\n"
            "        for query in queries: self.add(query.name, query)\n"
        },
        "lib.Bag().real()",
    ),
    "a lazy module with an incomplete stub": (
        {
            "lib/__init__.py": "import sys\nsys.modules[__name__] = make_lazy()\n",
            "lib-stubs/__init__.pyi": "def __getattr__(name: str): ...\n",
        },
        "lib.real",
    ),
    "a plug-in": (
        {
            "lib/__init__.py": BAG + "bag = Bag()\n",
            "plug/__init__.py": "import lib\ndef attach():\n    lib.bag.real = 1\n",
            "plug-1.dist-info/RECORD": "plug/__init__.py,,",
            "plug-1.dist-info/METADATA": "Name: plug\nVersion: 1\nRequires-Dist: lib\n",
        },
        "import plug; lib.bag.real",
    ),
    "another back end": (
        {
            "lib/__init__.py": "class Store: ...\nclass Memory(Store): ...\n"
            "class Disk(Store):\n    def real(self): ...\n"
            "STORES = {}\ndef store() -> Memory: return STORES['default']\n"
        },
        "lib.store().real()",
    ),
}


@pytest.mark.parametrize(("files", "use"), SUPPLIED.values(), ids=SUPPLIED)
def test_a_member_that_a_library_supplies_at_run_time_is_spared(tmp_path, files, use):
    record = {"lib-1.dist-info/RECORD": "lib/__init__.py,,"}
    python = make_environment(tmp_path / "venv", files | record)
    project = write_project(tmp_path / "project", {"a.py": f"import lib\n{use}\n"})
    result = scan_project(project, ["unknown-member"], python=python)
    assert (len(result.findings), len(result.exemptions)) == (0, 1)


@pytest.mark.parametrize(("host", "level"), [("absent_host", "warning"), ("json", "error")])
def test_a_plugin_may_import_from_a_host_that_is_not_installed(tmp_path, host, level):
    manifest = f'[project]\nname = "shop"\n[project.entry-points."{host}.stores"]\na = "shop.a"\n'
    files = {"pyproject.toml": manifest, "shop/__init__.py": "", "shop/a.py": "import quillcore\n"}
    python = make_environment(tmp_path / "venv", {})
    project = write_project(tmp_path / "project", files)
    findings = scan_project(project, ["unknown-module"], python=python).findings
    assert [one.level for one in findings] == [level]


@pytest.mark.parametrize(("imported", "count"), [("moreargs", 0), ("json", 1)])
def test_a_method_that_an_imported_package_replaces(tmp_path, imported, count):
    library = (
        "import argparse\n"
        "def add_argument(self, *args, **kwargs): ...\n"
        "argparse._ActionsContainer.add_argument = add_argument\n"
    )
    packages = {"moreargs.py": library, "moreargs-1.dist-info/RECORD": "moreargs.py,,"}
    python = make_environment(tmp_path / "venv", packages)
    source = f"import argparse, {imported}\nargparse.ArgumentParser().add_argument('a', env='A')\n"
    project = write_project(tmp_path / "project", {"a.py": source})
    assert len(scan_project(project, ["bad-call"], python=python).findings) == count


@pytest.mark.parametrize(("caught", "level"), [("ImportError", "warning"), ("KeyError", "error")])
def test_a_module_that_is_imported_as_optional_is_no_script(tmp_path, caught, level):
    files = {
        "shop/__init__.py": "",
        "shop/show.py": f"try:\n    import shop.plots\nexcept {caught}:\n    pass\n",
        "shop/plots.py": "import quillcore\nif __name__ == '__main__':\n    quillcore.show()\n",
    }
    findings = scan_project(write_project(tmp_path, files), ["unknown-module"]).findings
    assert [one.level for one in findings] == [level]


@pytest.mark.parametrize(
    ("refusal", "levels"), [("hasattr(self, name)", []), ("name not in ALLOWED", ["error"])]
)
def test_a_setter_that_refuses_only_taken_names_adds_methods(tmp_path, refusal, levels):
    """As aiosql's does, for each query in a file."""
    library = f"""
        ALLOWED = ("load",)
        class Queries:
            def add(self, name, function):
                if {refusal}:
                    raise KeyError(name)
                setattr(self, name, function)
            def load(self, found):
                for function in found:
                    self.add(function.__name__, function)
                return self
    """
    python = make_environment(tmp_path / "env", {"sqlfiles.py": library})
    source = "import sqlfiles\nsqlfiles.Queries().load([]).get_user(1)\n"
    project = write_project(tmp_path / "project", {"a.py": source})
    findings = scan_project(project, ["unknown-member"], python=python).findings
    assert [found.level for found in findings] == levels


def test_a_variable_that_its_library_replaces_may_be_of_any_class(tmp_path):
    """As SQLAlchemy's pytest plug-in replaces `testing.config.requirements`."""
    library = {
        "suite/__init__.py": "",
        "suite/config.py": "class Default: ...\nrequirements = Default()\noptions = Default()\n",
        "suite/plugin.py": "from . import config\ndef start(cls): config.requirements = cls()\n",
    }
    python = make_environment(tmp_path / "env", library)
    source = """
        from suite import config
        config.requirements.views
        config.options.views
        from suite.config import requirements
        requirements.views
    """
    project = write_project(tmp_path / "project", {"a.py": source})
    findings = scan_project(project, ["unknown-member"], python=python).findings
    assert [found.location.line for found in findings] == [3]


def test_members_that_a_library_copies_from_another_are_there(tmp_path):
    """As Flask-SQLAlchemy 2 copies `Integer` and the rest onto `db`."""
    library = """
        import decimal
        def _include(obj):
            for key in dir(decimal):
                if not hasattr(obj, key):
                    setattr(obj, key, getattr(decimal, key))
        class Database:
            def __init__(self):
                _include(self)
        class Plain: ...
    """
    python = make_environment(tmp_path / "env", {"extension.py": library})
    source = "import extension\nextension.Database().Decimal\nextension.Plain().Decimal\n"
    project = write_project(tmp_path / "project", {"a.py": source})
    findings = scan_project(project, ["unknown-member"], python=python).findings
    assert [found.location.line for found in findings] == [3]


@pytest.mark.parametrize(
    ("source", "level"),
    [
        ("class Box:\n  flow: Flow | None = None\n  def a(self): self.flow.chat", "warning"),
        (
            "class Box:\n flow: Flow\n def a(self): self.flow.chat\n def b(self): self.flow.name",
            "error",
        ),
        ("def load(db) -> Flow: return db.get()\ndef a(db): load(db).chat", "warning"),
        (
            "def load(db) -> Flow: return db.get()\ndef a(db): load(db).chat\n"
            "def b(db): load(db).name",
            "error",
        ),
        (
            "import pydantic\nclass Box(pydantic.BaseModel):\n  size: int\n"
            "def a(box: Box): box.size.start",
            "error",
        ),
        (
            "import fastapi\napp = fastapi.FastAPI()\n@app.get('/')\ndef a(size: int): size.start",
            "error",
        ),
        ("import pandas\ndef a(rows: pandas.DataFrame): rows.iteritems()", "error"),
    ],
)
def test_the_uses_of_a_declaration_are_weighed_together(tmp_path, source, level):
    project = write_project(tmp_path, {"a.py": f"{CLASSES}\n{source}\n"})
    assert [found.level for found in scan_project(project, ["unknown-member"]).findings] == [level]


def test_members_that_an_installed_package_adds_at_run_time(tmp_path):
    site = {
        "alembic/__init__.py": "",
        "alembic/op.py": "def execute(): ...",
        "enums/__init__.py": '@Operations.register_operation("sync_enum")\nclass Sync: ...',
        "driver/__init__.py": "",
        "driver/errors.py": "def lookup(code): ...",
        "driver/pool.py": "def lookup(code): ...",
        "driver/_core.so": "driver.errors\0UniqueViolation\0",
    }
    files = {
        "env.py": "import alembic, enums",
        "step.py": """
            from alembic import op
            from driver import errors, pool
            op.sync_enum, errors.UniqueViolation
            op.drop_enum, errors.Invented, pool.UniqueViolation
            """,
    }
    python = make_environment(tmp_path / "env", site)
    result = scan_project(write_project(tmp_path / "app", files), ["unknown-member"], python=python)
    assert [found.subject for found in result.findings] == [
        "drop_enum",
        "Invented",
        "UniqueViolation",
    ]


def test_an_application_of_the_settings_softens_only_its_own_plugins(tmp_path):
    manifest = (
        "[[tool.smellscan.knowledge.hosts.applications]]\n"
        'name = "Easel"\nmodules = ["easel"]\nmarks = ["plugin.ini"]\n'
    )
    files = {"pyproject.toml": manifest, "serve.py": "import quillcore\n"}
    for number in range(2):
        files[f"brush{number}/plugin.ini"] = ""
        files[f"brush{number}/__init__.py"] = "import easel\nimport quillcore\n"
    findings = scan_project(write_project(tmp_path, files), ["unknown-module"]).findings
    assert {one.subject for one in findings} == {"quillcore"}
    assert sorted(one.level for one in findings) == ["error", *["warning"] * 2]

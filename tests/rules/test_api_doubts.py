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
        ("flow.start, flow.stop", "", "warning"),
        ("flow.chat, flow.text, flow.sender", "", "warning"),
        ("flow.start", "", "error"),
        ("flow.chat, flow.text", "", "error"),
        ("flow.start, flow.stop, flow.name", "", "error"),
        ("flow.start, flow.stop", "use(Flow())", "error"),
    ],
)
def test_an_annotation_that_nothing_fits_gives_a_warning(tmp_path, reads, caller, level):
    source = f"{CLASSES}\ndef use(flow: Flow):\n    return {reads}\n\n{caller}\n"
    findings = scan_project(write_project(tmp_path, {"a.py": source}), ["unknown-member"]).findings
    assert {one.level for one in findings} == {level}


@pytest.mark.parametrize(
    ("names", "level"),
    [("chat chat text", "warning"), ("chat chat chat", "error"), ("chat text name", "error")],
)
def test_an_annotation_that_nothing_in_its_file_fits_gives_a_warning(tmp_path, names, level):
    uses = (f"def use{n}(flow: Flow): flow.{name}\n" for n, name in enumerate(names.split()))
    project = write_project(tmp_path, {"a.py": CLASSES + "".join(uses)})
    assert {one.level for one in scan_project(project, ["unknown-member"]).findings} == {level}


@pytest.mark.parametrize(
    ("result", "name", "level"),
    [
        ("reply.json()", "split", "warning"),
        ("reply.json()", "push", "error"),
        ("{}", "split", "error"),
    ],
)
def test_parsed_data_that_is_used_as_another_type_gives_a_warning(tmp_path, result, name, level):
    source = f"def read(reply) -> dict: return {result}\ndef use(reply): read(reply).{name}()\n"
    findings = scan_project(write_project(tmp_path, {"a.py": source}), ["unknown-member"]).findings
    assert [one.level for one in findings] == [level]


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

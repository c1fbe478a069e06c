"""What a scan makes of lock files, and of lists that cannot be read."""

import json
import sys

import pytest
from support import (
    make_environment,
    run_smellscan,
    scan_change,
    scan_project,
    site_packages,
    write_project,
)

RULES = ["unknown-module", "unknown-member", "undeclared-dependency"]
PYLOCK = 'lock-version = "1.0"\n[[packages]]\nname = "acme"\nversion = "{}"\n'
PIXI_LOCK = """
version: 6
packages:
- conda: https://example.com/noarch/acme-{}-py_0.conda
  depends:
  - python >=3.9
- conda: https://example.com/noarch/conda-name-1.0-py_0.tar.bz2
  purls:
  - pkg:pypi/quillbase?source=hash-mapping
- pypi: https://example.com/inkwell-1.0-py3-none-any.whl
  name: inkwell
  version: '1.0'
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    files = {
        "acme.py": "",
        "acme-1.10.dist-info/METADATA": "Name: acme\nVersion: 1.10\n",
        "acme-1.10.dist-info/RECORD": "acme.py,,\n",
    }
    return make_environment(tmp_path_factory.mktemp("environment"), files)


def found(folder, python, files):
    result = scan_project(write_project(folder, files), RULES, python=python)
    return [(finding.rule, finding.message) for finding in result.findings]


@pytest.mark.parametrize(
    "files",
    [
        {"pylock.toml": PYLOCK},
        {"pylock.prod.toml": PYLOCK, "requirements.in": "acme"},
        {"pixi.toml": "[dependencies]\nacme = '{}.*'"},
        {"pixi.lock": PIXI_LOCK, "pixi.toml": "[dependencies]\nacme = '*'"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_pins(tmp_path, python, files):
    def pinned_to(version):
        lists = {path: text.format(version) for path, text in files.items()}
        return found(tmp_path, python, {"app.py": "import acme\nacme.nope\n", **lists})

    assert [rule for rule, _ in pinned_to("1.10")] == ["unknown-member"]
    ((rule, message),) = pinned_to("2.0")
    assert rule == "unchecked-code" and "asks for `==2.0" in message


def test_a_conda_pin_is_not_about_a_python_package_of_the_same_name(tmp_path, python):
    conda = make_environment(tmp_path / "conda", {"a.pth": str(site_packages(python))})
    write_project(conda, {"conda-meta/acme-12.0-h0_0.json": "{}"})
    files = {"app.py": "import acme\nacme.nope\n", "pixi.toml": "[dependencies]\nacme = '>=12'"}
    assert [rule for rule, _ in found(tmp_path / "project", conda, files)] == ["unknown-member"]


def test_a_lock_beside_a_list_declares_nothing_more(tmp_path, python):
    files = {"app.py": "import acme", "requirements.in": "a", "pylock.toml": PYLOCK.format("1.10")}
    assert [rule for rule, _ in found(tmp_path, python, files)] == ["undeclared-dependency"]


def test_a_lock_tells_what_an_install_would_bring(tmp_path, python):
    files = {
        "app.py": "import quillbase\nimport inkwell\nimport invented\n",
        "pixi.toml": "[dependencies]\nconda-name = '*'",
        "pixi.lock": PIXI_LOCK.format(1),
    }
    (missing,) = [text for rule, text in found(tmp_path, python, files) if rule == "unknown-module"]
    assert "`invented`" in missing


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        ("Pipfile", "[packages\nquillbase = '*'", "not valid TOML: Expected ']'"),
        ("pixi.toml", "a = " + "[" * 100_000, "not valid TOML"),
        ("pylock.toml", "a = " + "9" * 5000, "not valid TOML"),
        ("uv.lock", "<<<<<<< HEAD\n", "not valid TOML: Invalid statement (at line 1"),
        ("pixi.lock", "packages:\n- a\n b: [", "not valid YAML"),
        ("environment.yml", "dependencies:\n\t- quillbase\n", "(at line 2)"),
        ("environment.yml", "dependencies: \0", "not valid YAML"),
        ("environment.yml", "dependencies: " + "[" * 200 + "]" * 200, "nested too deeply"),
        ("environment.yml", "dependencies: " + "[" * 100_000, "nest"),
        ("setup.cfg", "[options]\ninstall_requires\n", "INI file (at line 2)"),
        ("app.py", "# /// script\n# dependencies = [\n# ///\nimport quillbase", "script block"),
    ],
    ids=lambda value: value[:15].replace("\0", ""),
)
def test_a_damaged_list_is_named_and_accuses_no_import(tmp_path, python, path, text, cause):
    files = {"app.py": "import quillbase\n", "requirements.txt": "requests", path: text}
    ((rule, message),) = found(tmp_path, python, files)
    assert rule == "unchecked-code" and f"`{path}` cannot be read" in message and cause in message


def test_a_damaged_sample_is_only_a_notice_and_excuses_nothing_outside_it(tmp_path, python):
    files = {"app.py": "import invented\n", "template/Pipfile": "{% if docs %}"}
    result = scan_project(write_project(tmp_path, files), RULES, python=python)
    assert [finding.rule for finding in result.findings] == ["unknown-module"]
    assert any("`template/Pipfile` cannot be read" in notice for notice in result.notices)


def test_mending_a_list_adds_no_dependency(tmp_path):
    before, after = {"Pipfile": "[packages\na = '*'"}, {"Pipfile": "[packages]\na = '*'"}
    assert not scan_change(tmp_path, before, after, ["new-dependency"]).findings


def test_settings_in_toml_1_1(tmp_path, python):
    settings = '\ufeff[tool]\r\nsmellscan = {\r\n  ignore = ["unknown-module"],\r\n}\r\n'
    write_project(tmp_path, {"pyproject.toml": settings.encode(), "app.py": "import invented"})
    assert run_smellscan("--python", python, cwd=tmp_path).returncode == 0


def test_a_lock_is_parsed_once(tmp_path, python, own_cache):
    files = {"pixi.toml": "[dependencies]\nacme = '*'", "pixi.lock": PIXI_LOCK.format("1.10")}

    def imports_yaml(source):
        write_project(tmp_path, files | {"app.py": source})
        prefix = [sys.executable, "-X", "importtime"]
        done = run_smellscan("--python", python, "--jobs", 1, cwd=tmp_path, prefix=prefix)
        return " yaml.reader\n" in done.stderr

    sources = ["import acme\n", "import acme\n", "import acme, inkwell\n"]
    assert list(map(imports_yaml, sources)) == [True, False, False]


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="needs an environment before 3.14")
def test_python_version_names_the_python_where_no_manifest_allows_an_older_one(tmp_path):
    older = '[project]\nname = "older"\nrequires-python = ">=3.9"\n'
    files = {
        ".python-version": "# for uv\n3.14.7\n",
        "older/pyproject.toml": older,
        "older/docs/requirements.txt": "",
        "both/.python-version": "3.14\n3.12\n",
        "named/.python-version": "system\n",
        "spelled/.python-version": "cpython-3.14.0\r\n",
    }
    faulty, sound = ["both", "named", "older", "older/docs"], ["deep/er", "spelled"]
    code = "class Node:\n    def copy(self) -> Node: ...\n"
    project = write_project(tmp_path, files | {f"{at}/a.py": code for at in faulty + sound})

    def flagged():
        options = ("--python", sys.executable, "--select", "undefined-name", "--format", "json")
        findings = json.loads(run_smellscan(*options, cwd=project).stdout)["findings"]
        return [one["location"]["path"].removesuffix("/a.py") for one in findings]

    assert flagged() == faulty
    write_project(project, {".python-version": "3.13\n"})
    assert flagged() == sorted([*faulty, "deep/er"])

"""Finding and reading what is installed."""

import sys
import zipfile
from importlib.util import find_spec

import pytest
from msgspec.structs import replace
from support import LIBRARIES, make_environment, places, scan_project, site_packages, write_project

from smellscan.environment.discovery import find_environment
from smellscan.environment.libraries import Libraries
from smellscan.environment.model import Need


@pytest.fixture
def site(tmp_path):
    return site_packages(make_environment(tmp_path / "venv"))


@pytest.fixture
def install(site, tmp_path):
    """Adds files to a real environment, and returns a fresh view of it."""

    def view(files=None, cache=None, **changes):
        write_project(site, files or {})
        environment = find_environment(str(tmp_path / "venv"), tmp_path, {})
        return Libraries(replace(environment, **changes), cache)

    return view


def empty(*names):
    return dict.fromkeys(names, "")


def record(name, *files, version="1.0", headers=""):
    folder = f"{name}-{version}.dist-info"
    return empty(*files) | {
        f"{folder}/METADATA": f"Name: {name}\nVersion: {version}\n{headers}\nRequires-Dist: prose",
        f"{folder}/RECORD": "".join(f"{file},,\n" for file in (*files, f"{folder}/RECORD")),
    }


def test_every_standard_module_that_this_interpreter_has_is_found(install):
    libraries = install()
    real = {name for name in sys.stdlib_module_names if find_spec(name)}
    assert [name for name in sorted(real) if not libraries.find(name)] == []
    assert libraries.find("json").source and libraries.find("json").stub
    assert libraries.find("os.path").stub and not libraries.find("os.path").source
    assert libraries.find("sys").is_compiled
    assert not any(map(libraries.find, ["", "os.", "os.nothing", "json.decoder.x", "JSON"]))


def test_the_standard_library_follows_version_and_platform(install):
    old, new = (install(version=(3, minor), stdlib=(), platform="linux") for minor in (10, 13))
    assert not old.find("tomllib") and not old.is_stdlib_elsewhere("tomllib")
    assert not old.find("asyncio.taskgroups") and new.find("asyncio.taskgroups")
    assert old.find("cgi") and not new.find("cgi") and not new.is_stdlib_elsewhere("cgi")
    assert not new.find("winreg") and new.is_stdlib_elsewhere("winreg")
    windows = install(stdlib=(), platform="win32")
    assert windows.find("winreg") and windows.is_stdlib_elsewhere("fcntl")


def test_source_and_stubs_come_together(install, site):
    own = empty("a/__init__.py", "a/b.py", "a/c.py", "a/c.pyi", "one.py", "one-stubs/__init__.pyi")
    libraries = install(own | empty("a-stubs/__init__.pyi", "a-stubs/b.pyi"))
    assert libraries.find("a.b").source == site / "a/b.py"
    assert libraries.find("a.b").stub == site / "a-stubs/b.pyi"
    assert libraries.find("a.c").stub == site / "a/c.pyi"
    assert libraries.find("one").stub and not libraries.find("one").folders
    assert libraries.submodules("a") == ["b", "c"]


def test_code_that_cannot_be_read_is_compiled(install, site):
    with zipfile.ZipFile(site / "old.egg", "w") as archive:
        archive.writestr("zipped/__init__.py", "")
    files = empty(
        "fast.cpython-311-x86_64-linux-gnu.so", "win.pyd", "bare.pyc", "both.so", "both.py"
    )
    libraries = install(files | {"eggs.pth": "./old.egg\n./bad.zip", "bad.zip": "no archive"})
    for name in ("fast", "fast.inner", "win", "bare", "zipped.anything"):
        assert libraries.find(name).is_compiled, name
    assert libraries.find("both").source


@pytest.mark.parametrize(
    ("init", "is_shared"),
    [
        (None, True),
        ("__path__ = __import__('pkgutil').extend_path(__path__, __name__)", True),
        ("__import__('pkg_resources').declare_namespace(__name__)", True),
        ("", False),
    ],
)
def test_namespace_packages(install, init, is_shared):
    files = {"more.pth": "more", **empty("space/a.py", "more/space/b.py")}
    libraries = install(files | ({} if init is None else {"space/__init__.py": init}))
    assert libraries.submodules("space") == (["a", "b"] if is_shared else ["a"])


def test_editable_installs(install, tmp_path):
    work = write_project(tmp_path / "w", empty("src/a.py", "b_dir/__init__.py", "c.py", "e/e.py"))
    mapping = {"b": str(work / "b_dir"), "space.c": str(work / "c")}
    libraries = install(
        {
            "a.pth": str(work / "src"),
            "b.pth": "import __editable___b_finder; __editable___b_finder.install()",
            "__editable___b_finder.py": f"raise SystemExit\nMAPPING: dict[str, str] = {mapping}\n",
            "d.pth": "import _built_editable_loader",
            "e.egg-link": f"{work / 'e'}\n.",
        }
    )
    assert libraries.find("a").source == work / "src/a.py"
    assert libraries.find("b").source == work / "b_dir/__init__.py"
    assert libraries.find("space.c").source == work / "c.py"
    assert libraries.find("built.anything").is_compiled
    assert libraries.find("e").source == work / "e/e.py"


def test_distributions(install):
    needs = "Requires-Dist: A_b[x]>=1\nRequires-Dist: c; extra == 'fast'\n"
    libraries = install(
        record("PyThing", "thing/__init__.py", version="2.1", headers=needs)
        | record("cloud_a", "cloud/a/__init__.py")
        | record("cloud_b", "cloud/b/__init__.py")
        | {"old-0.3-py3.9.egg-info/top_level.txt": "aged", "aged.py": ""}
    )
    thing = libraries.distribution("thing.inner")
    assert (thing.name, thing.version, thing.modules) == ("pything", "2.1", ("thing",))
    assert thing.requires == (Need("a-b", ("x",)), Need("c", (), "fast"))
    assert libraries.distribution("cloud.b.client").name == "cloud-b"
    assert libraries.distribution("aged").version == "0.3"
    assert not libraries.distribution("cloud") and not libraries.distribution("json")
    assert list(libraries.distributions()) == ["cloud-a", "cloud-b", "old", "pything"]


def test_packages_that_pip_installed(tmp_path):
    libraries = Libraries(find_environment(str(LIBRARIES), tmp_path, {}), None)
    assert libraries.distribution("yaml").name == "pyyaml"
    assert libraries.distribution("sklearn.svm").name == "scikit-learn"
    assert libraries.find("numpy.random.mtrand").is_compiled


def test_modules_naming_a_word(install):
    texts = {
        "p/a.py": "x.word",
        "p/b.py": "words sword",
        "p/c/d.pyi": "word",
        "p/tests/e.py": "word",
    }
    libraries = install(texts)
    assert libraries.modules_naming("p", "word") == ["p.a", "p.c.d"]
    assert "json.decoder" in libraries.modules_naming("json", "JSONDecodeError")


def test_the_outline_cache_is_used_but_never_trusted(install, site, tmp_path, monkeypatch):
    cache = tmp_path / "cache"

    def names(files=None, folder=cache):
        return list(install(files, folder).facts(site / "a.py").body(0).bindings)

    assert names({"a.py": "first = 1"}) == ["first"]
    with monkeypatch.context() as patch:
        patch.setattr("smellscan.facts.extract.extract", None)
        assert names() == ["first"]
    (entry,) = (cache / "libraries").iterdir()
    for damaged in (entry.read_bytes().replace(b"first", b"wrong"), b"", b"\xc1" * 9):
        entry.write_bytes(damaged)
        assert names() == ["first"]
    assert names({"a.py": "second = 1"}) == ["second"]
    assert names(folder=site / "a.py" / "not a folder") == ["second"]


def test_changes_to_the_environment_show(install, site):
    libraries = install(record("a", "a/__init__.py", "a/model.json"))
    before = libraries.fingerprint()
    assert install().fingerprint() == before
    libraries.facts(libraries.find("a").source)
    assert libraries.data_file(site / "a/model.json") == b""
    assert libraries.data_file(site / "a/none.json") is None

    write_project(site, {"a/__init__.py": "x = 1", "a/model.json": "{}"})
    consulted = libraries.consulted().items()
    stale = {path for path, old in consulted if libraries.version(path).digest != old.digest}
    assert stale == {str(site / "a/__init__.py"), str(site / "a/model.json")}
    (site / "a-1.0.dist-info").rename(site / "a-2.0.dist-info")
    assert install().fingerprint() != before


@pytest.mark.parametrize("imports", ["import tints", ""])
def test_an_installed_plugin_may_register_an_option_imported_or_not(site, tmp_path, imports):
    write_project(
        site,
        record("matplotlib", "matplotlib/__init__.py", "matplotlib/cm.py", "matplotlib/_cm.py")
        | record("tints", "tints.py", headers="Requires-Dist: matplotlib\n")
        | {
            "matplotlib/_cm_listed.py": "",
            "matplotlib/pyplot.py": "def imshow(data, cmap=None):\n    print(data, cmap)",
            "tints.py": "import matplotlib\nmatplotlib.colormaps.register([], name='dusk')",
        },
    )
    source = f"""
        from matplotlib.pyplot import imshow
        {imports}
        imshow([], cmap="dusk")
        imshow([], cmap="dawn")
    """
    project = write_project(tmp_path / "project", {"plot.py": source})
    result = scan_project(project, ["invalid-option"], python=tmp_path / "venv")
    assert places(result) == [("plot.py", 4, "invalid-option")]


def test_a_function_is_read_from_the_cache_until_its_file_changes(
    install, site, tmp_path, monkeypatch
):
    def locals_by_function(files=None):
        libraries, path = install(files, tmp_path / "cache"), site / "a.py"
        definitions = libraries.facts(path).body(0).definitions
        return [list(libraries.function_facts(path, one).body(0).bindings) for one in definitions]

    text = "def f():\n    one = 1\ndef g():\n    two = 2\n"
    assert locals_by_function({"a.py": text}) == [["one"], ["two"]]
    with monkeypatch.context() as patch:
        patch.setattr("smellscan.facts.extract.extract_function", None)
        assert locals_by_function() == [["one"], ["two"]]
    assert locals_by_function({"a.py": text.replace("two", "three")}) == [["one"], ["three"]]

"""A repository of two services and a shared package. Each service has its own `acme` and `app`."""

from support import commit_all, make_environment, write_project

MONEY = "libs/shared/src/shared/money.py"
SHARED_FILES = {
    "src/shared/__init__.py": "",
    "src/shared/money.py": "def total(items):\n    return sum(items) if items else 0\n",
}
RENAMED = SHARED_FILES["src/shared/money.py"].replace("total", "add_up")
SERVICE_FILES = {
    "app/__init__.py": "",
    "app/main.py": "from shared import money\n\nprint(money.total([1]))\n",
}
USERS = ["services/new/app/main.py", "services/old/app/main.py"]


def manifest(name, *dependencies):
    return f"[project]\nname = '{name}'\nversion = '1'\ndependencies = {list(dependencies)}\n"


def package(name, version, files):
    """What installing it leaves in site-packages."""
    info = f"{name}-{version}.dist-info"
    record = "".join(f"{path},,\n" for path in files)
    return files | {
        f"{info}/METADATA": f"Name: {name}\nVersion: {version}\n",
        f"{info}/RECORD": record,
    }


def write(folder):
    """Committed. Its one finding is that `services/new` calls what only the older `acme` has."""
    write_project(folder, {".gitignore": ".venv/\n"})
    write_project(folder / "libs/shared", SHARED_FILES | {"pyproject.toml": manifest("shared")})
    editable = package("shared", 1, {"shared.pth": f"{folder / 'libs/shared/src'}\n"})
    for version, name in enumerate(("old", "new"), 1):
        files = {
            "pyproject.toml": manifest(name, f"acme=={version}", "shared"),
            "app/client.py": "import acme\n\nacme.old()\n",
        }
        service = write_project(folder / "services" / name, SERVICE_FILES | files)
        acme = package("acme", version, {"acme/__init__.py": f"def {name}(): ...\n"})
        make_environment(service / ".venv", acme | editable)
    commit_all(folder)
    return folder

"""Prints, as JSON, the public names that one package really has. Runs in the target interpreter.

It imports every module of the package, and looks at the objects that doing so creates.
"""

import contextlib
import gc
import importlib
import io
import json
import pkgutil
import sys
import warnings
from collections.abc import Iterator
from types import ModuleType

_NOT_IMPORTED = {"test", "tests", "testing", "conftest", "__main__", "setup", "examples", "f2py"}


def main(package: str) -> None:
    """Print `{"modules": {name: names}, "classes": ..., "instances": ...}`."""
    warnings.simplefilter("ignore")
    with contextlib.redirect_stdout(io.StringIO()):
        modules = dict(_imported(package))
        found = {"modules": {name: _readable(module) for name, module in modules.items()}}
        classes = {
            f"{name}:{attribute}": value
            for name, module in modules.items()
            for attribute, value in list(vars(module).items())
            if type(value) is not ModuleType and issubclass(type(value), type)
            if not attribute.startswith("_")
        }
        paths = {id(cls): path for path, cls in sorted(classes.items(), reverse=True)}
        found["classes"] = {path: _readable(classes[path]) for path in paths.values()}
        found["instances"] = {}
        for instance in gc.get_objects():
            path = paths.get(id(type(instance)))
            if path and not issubclass(type(instance), (type, ModuleType)):
                names = found["instances"].setdefault(path, [])
                with contextlib.suppress(Exception):
                    own = object.__getattribute__(instance, "__dict__")
                    names += [one for one in own if _is_public(one) and one not in names]
    json.dump(found, sys.stdout)


def _imported(name: str) -> Iterator[tuple[str, ModuleType]]:
    try:
        module = importlib.import_module(name)
    except (Exception, SystemExit):
        return  # it needs something that is not installed
    yield name, module
    for inner in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if inner.name not in _NOT_IMPORTED and not inner.name.startswith("_"):
            yield from _imported(f"{name}.{inner.name}")


def _readable(owner: object) -> list[str]:
    listed = getattr(owner, "__all__", ()) if isinstance(owner, ModuleType) else ()
    names = []
    for name in sorted({one for one in (*dir(owner), *listed) if _is_public(one)}):
        with contextlib.suppress(Exception):
            getattr(owner, name)
            names.append(name)
    return names


def _is_public(name: object) -> bool:
    return isinstance(name, str) and name.isidentifier() and not name.startswith("_")


if __name__ == "__main__":
    main(sys.argv[1])

"""Run by the libraries' interpreter: lists the entries of the unit table that name nothing real."""

import importlib
import importlib.util
import inspect
import json
import re
import sys
import tomllib
from functools import cache
from pathlib import Path

ALIASES = {"thread": "_thread"}  # the resolver drops a package's leading underscore


@cache
def resolve(dotted):
    """A module, one of its members, or a class anywhere in a package. None if there is none."""
    package, *rest = dotted.split(".")
    found = importlib.import_module(ALIASES.get(package, package))
    root = found
    for part in rest:
        if not hasattr(found, part) and hasattr(found, "__path__"):
            name = f"{found.__name__}.{part}"
            if importlib.util.find_spec(name):
                importlib.import_module(name)
        found = getattr(found, part, None)
    if inspect.isbuiltin(found):
        return found()  # a factory that stands for its class, as `select.poll` does
    is_class = len(rest) == 1 and rest[0][0].isupper()
    if is_class and not callable(found) and hasattr(root, "__path__"):
        return class_in(root, rest[0])
    return found


def class_in(package, name):
    folder = Path(package.__path__[0])
    for path in sorted(folder.rglob("*.py")):
        if re.search(rf"^class {name}\b", path.read_text(encoding="utf-8"), re.MULTILINE):
            parts = path.relative_to(folder.parent).with_suffix("").parts
            return getattr(importlib.import_module(".".join(parts).removesuffix(".__init__")), name)
    return None


def accepts(function, key):
    """Whether a function has a parameter; None if it does not say."""
    keyword, _, position = key.partition("@")
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None
    parameters = [one for one in parameters if one.name != "self"]
    positional = [one.name for one in parameters if one.kind <= one.POSITIONAL_OR_KEYWORD]
    kinds = {one.kind for one in parameters}
    if position and int(position) < len(positional):
        return keyword in ("", positional[int(position)])
    if position:
        return None if inspect.Parameter.VAR_POSITIONAL in kinds else False
    if keyword in {one.name for one in parameters}:
        return True
    return None if inspect.Parameter.VAR_KEYWORD in kinds else False


def is_installed(owner):
    try:
        resolve(owner.removesuffix(".*"))
    except ImportError:
        return False
    return not owner.endswith("*")


def main(table):
    from django.conf import settings

    settings.configure()
    problems, checked = [], 0
    for entry in tomllib.loads(Path(table).read_text(encoding="utf-8"))["calls"]:
        owners = {one: resolve(one) for one in entry["owners"] if is_installed(one)}
        if not owners or (entry["owners"][0] not in owners):
            continue
        for name in entry["names"]:
            functions = [getattr(one, name) for one in owners.values() if hasattr(one, name)]
            if not any(map(callable, functions)):
                problems.append(f"{entry['owners'][0]} has no {name}")
            for key in (*entry.get("takes", ()), *filter(None, [entry.get("unit-argument")])):
                answers = {accepts(one, key) for one in functions}
                checked += True in answers
                if False in answers and True not in answers:
                    problems.append(f"{entry['owners'][0]}.{name} does not take {key}")
    print(json.dumps({"problems": problems, "checked": checked}))


if __name__ == "__main__":
    main(sys.argv[1])

"""Every rule there is: the modules under `smellscan/rules/`, and plug-ins."""

import inspect
import os
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from operator import attrgetter
from types import ModuleType

from msgspec import Struct

import smellscan.rules
from smellscan.core.errors import UsageError, did_you_mean
from smellscan.core.finding import Level
from smellscan.core.rule_info import RuleInfo
from smellscan.core.rulebook import rulebook_folder
from smellscan.engine.cache.versions import plugin_targets
from smellscan.engine.run.failures import describe_failure
from smellscan.rules.base import ProgramRule, Rule


class Catalogue(Struct):
    """The rules that loaded, by name, and a line about each module that did not."""

    rules: dict[str, type[Rule]] = {}
    failures: list[str] = []


@cache
def catalogue() -> Catalogue:
    """Import every rule. One that is broken does not stop the others."""
    found = Catalogue()
    for target in (*builtin_modules(), *plugin_targets()):
        try:
            for rule in _rules_at(target):
                _check_declaration(rule, found.rules)
                found.rules[rule.name] = rule
        except Exception as error:
            found.failures.append(describe_failure(f"the rules in {target} did not load", error))
    found.rules = dict(sorted(found.rules.items()))
    return found


def builtin_modules() -> Iterator[str]:
    """The dotted name of each built-in rule's module."""
    (folder,) = smellscan.rules.__path__
    for family in sorted(os.listdir(folder)):
        if not family.startswith("_") and os.path.isdir(os.path.join(folder, family)):
            for name in sorted(os.listdir(os.path.join(folder, family))):
                if name.endswith(".py") and not name.startswith(("_", ".")):
                    yield f"smellscan.rules.{family}.{name.removesuffix('.py')}"


def home_of(rule: type[Rule]) -> str:
    """The module of a built-in rule; empty for a plug-in's."""
    return rule.__module__ if rule.__module__.startswith("smellscan.rules.") else ""


def rule_named(name: str, home: str) -> type[Rule]:
    """A rule that is known to load. A built-in one is imported alone."""
    if not home:
        return catalogue().rules[name]
    return next(rule for rule in _rules_at(home) if rule.name == name)


def suffixes_of(rule: type[Rule]) -> tuple[str, ...]:
    """Those of the inputs that a rule checks."""
    return tuple(rule.suffixes) if issubclass(rule, ProgramRule) else ()


def input_suffixes() -> tuple[str, ...]:
    """Those of the inputs that any rule checks."""
    rules = catalogue().rules.values()
    return tuple(sorted({suffix for rule in rules for suffix in suffixes_of(rule)}))


def rule_infos() -> tuple[RuleInfo, ...]:
    """Every rule's declaration and page, sorted by name."""
    return tuple(map(describe, catalogue().rules.values()))


def rule_info(name: str) -> RuleInfo:
    """One rule's declaration and page."""
    rules = catalogue().rules
    if name not in rules:
        raise UsageError(f"unknown rule {name!r}{did_you_mean(name, rules)}")
    return describe(rules[name])


def describe(rule: type[Rule]) -> RuleInfo:
    """A rule with its page. A plug-in's page is its docstring."""
    path = rulebook_folder() / rule.family / f"{rule.name}.md"
    if home_of(rule) and path.is_file():
        page = path.read_text(encoding="utf-8")
    else:
        page = f"# {rule.name}\n\n{inspect.cleandoc(rule.__doc__ or rule.name)}\n"
    first_paragraph = page.partition("\n")[2].strip().partition("\n\n")[0]
    return RuleInfo(
        name=rule.name,
        family=rule.family,
        level=Level(rule.level),
        level_when_added=rule.level_when_added,
        preview=rule.preview,
        reports_generated=rule.reports_generated,
        tags=tuple(rule.tags),
        security_severity=rule.security_severity,
        summary=" ".join(first_paragraph.split()),
        page=page,
    )


def _rules_at(target: str) -> list[type[Rule]]:
    """An entry point names a rule, or a module of them."""
    module_name, _, attribute = target.partition(":")
    module = import_module(module_name.strip())
    found = attrgetter(attribute.strip())(module) if attribute else module
    if not isinstance(found, ModuleType):
        if not _is_rule(found):
            raise TypeError("it is not a subclass of a rule kind with a `name`")
        return [found]
    return [
        one for one in vars(found).values() if _is_rule(one) and one.__module__ == found.__name__
    ]


def _is_rule(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Rule) and hasattr(value, "name")


def _check_declaration(rule: type[Rule], known: dict[str, type[Rule]]) -> None:
    Level(rule.level)
    if known.get(rule.name, rule) is not rule:
        raise ValueError(f"there is already a rule named {rule.name!r}")
    if any(rule.name == other.family or rule.family == other.name for other in known.values()):
        raise ValueError(f"{rule.family}/{rule.name} uses one name for a rule and for a family")

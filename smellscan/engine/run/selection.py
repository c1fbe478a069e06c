"""Checks the settings against the catalogue, and makes the rules that they turn on."""

import copyreg
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from smellscan.core.errors import UsageError, did_you_mean
from smellscan.core.finding import Level
from smellscan.core.knowledge import Knowledge
from smellscan.core.rule_info import RuleInfo
from smellscan.core.rulebook import rulebook_folder
from smellscan.core.settings import Settings
from smellscan.engine.cache.records import LOOSENED_GATE, UNCHECKED_CODE, Plan, Selection
from smellscan.engine.findings.gaps import reads_packages
from smellscan.engine.run.catalogue import (
    catalogue,
    describe,
    home_of,
    input_suffixes,
    rule_named,
    suffixes_of,
)
from smellscan.engine.run.configuration import convert_table
from smellscan.rules.base import ChangeRule, FileRule, ProgramRule, Rule

_METHODS = {
    "visit": FileRule,
    "check": ProgramRule,
    "check_scope": ProgramRule,
    "check_file": ProgramRule,
    "check_project": ProgramRule,
    "compare": ChangeRule,
}
# Code scanning ranks a security rule by its score, not its level: these end "medium" and "low".
_HIGHEST_SEVERITY = {Level.WARNING: 6.9, Level.NOTE: 3.9}


def select_rules(settings: Settings) -> Selection:
    """Raises UsageError for an unknown rule, option or knowledge table."""
    rules = catalogue().rules
    families = {name: rule.family for name, rule in rules.items()}
    _check_names(settings, {*families, *families.values()})
    _check_options(settings)
    _check_knowledge(settings)
    active = [rule for rule in rules.values() if _is_shown(rule, settings)]
    change_only = {LOOSENED_GATE} | {
        name
        for name, rule in rules.items()
        if issubclass(rule, ChangeRule) and not issubclass(rule, (FileRule, ProgramRule))
    }
    judged = {rule.name for rule in active} - change_only
    partly_run = {family for name, family in families.items() if name not in judged}
    levels = {name: level for name in settings.rules if (level := _level(rules[name], settings))}
    return Selection(
        active=tuple(_at_level(describe(rule), levels.get(rule.name)) for rule in active),
        off=tuple(name for name, rule in rules.items() if not (rule.preview or rule in active)),
        levels=levels,
        families=families,
        change_only=frozenset(change_only),
        judged=frozenset(judged | (set(families.values()) - partly_run)),
        plans=_plans(settings),
        suffixes=input_suffixes(),
        failures=tuple(catalogue().failures),
    )


class ActiveRules(Mapping[str, Any]):
    """The options of each rule that runs, by name. A rule is imported when it is first needed."""

    def __init__(self, settings: Settings, plans: dict[str, Plan]) -> None:
        self.settings = settings
        self.plans = plans
        self._rules: dict[str, Rule] = {}

    def defining(self, *methods: str) -> list[str]:
        """The names of those that have any of some methods that the engine calls, sorted."""
        wanted = set(methods)
        return [name for name, plan in self.plans.items() if not wanted.isdisjoint(plan.methods)]

    def shows_preview(self, name: str) -> bool:
        """Whether a rule's weaker findings are shown: just when it would run if in preview."""
        return self.settings.preview or name in self.settings.select

    def rule(self, name: str) -> Any:
        """One of them, with its options."""
        if name not in self._rules:
            rule = _with_options(rule_named(name, self.plans[name].module), self.settings)
            self._rules[name], rule.selected = rule, self
            rule.shows_preview = self.shows_preview(name)
            copyreg.pickle(type(rule), _by_name)
        return self._rules[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return ActiveRules, (self.settings, self.plans)

    def __getitem__(self, name: str) -> Any:
        return self.rule(name).options

    def __iter__(self) -> Iterator[str]:
        return iter(self.plans)

    def __len__(self) -> int:
        return len(self.plans)


def _by_name(rule: Any) -> tuple[Any, ...]:
    """A spawned worker makes each rule anew: a plug-in's may hold what cannot be pickled."""
    return rule.selected.rule, (rule.name,)


def _plans(settings: Settings) -> dict[str, Plan]:
    known = catalogue().rules.values()
    names = {rule.name for rule in known if _is_on(rule, settings)}
    # What is missing must be known even where it is not shown: the baseline keeps entries by it.
    if any(rule.name in names and reads_packages(rule.family) for rule in known):
        names.add(UNCHECKED_CODE)
    return {rule.name: _plan(rule) for rule in known if rule.name in names}


def _plan(rule: type[Rule]) -> Plan:
    methods = tuple(
        method
        for method, kind in _METHODS.items()
        if issubclass(rule, kind) and getattr(rule, method) is not getattr(kind, method)
    )
    checks_tests = not issubclass(rule, ProgramRule) or rule.checks_tests
    return Plan(home_of(rule), rule.family, methods, suffixes_of(rule), checks_tests)


def _is_shown(rule: type[Rule], settings: Settings) -> bool:
    """Whichever rules are selected, a pass must mean that they ran and were heard."""
    is_ignored = rule.name in settings.ignore or rule.family in settings.ignore
    is_implied = rule.name in (UNCHECKED_CODE, LOOSENED_GATE) and not is_ignored
    return is_implied or _is_on(rule, settings)


def _is_on(rule: type[Rule], settings: Settings) -> bool:
    """A rule's own name outranks its family's, and `ignore` outranks `select`."""
    if rule.name in settings.ignore:
        return False
    if rule.name in settings.select:
        return True
    if rule.family in settings.ignore or (rule.preview and not settings.preview):
        return False
    return not settings.select or rule.family in settings.select


def _level(rule: type[Rule], settings: Settings) -> Level | None:
    value = settings.rules[rule.name].get("level")
    if value is None or _has_level_option(rule):
        return None
    if value not in list(Level):
        problem = f"unknown value {value!r}; use error, warning or note"
        advice = ", or name the rule in `ignore`" if value in ("off", "ignore", False) else ""
        raise UsageError(f"rules.{rule.name}: setting 'level': {problem}{advice}")
    return Level(value)


def _has_level_option(rule: type[Rule]) -> bool:
    """A plug-in may mean something else by the word."""
    return "level" in rule.options_type.__struct_encode_fields__


def _at_level(info: RuleInfo, level: Level | None) -> RuleInfo:
    if level is None:
        return info
    severity = info.security_severity
    if severity and level.rank < info.level.rank:
        severity = min(severity, _HIGHEST_SEVERITY[level])
    return replace(info, level=level, level_when_added=None, security_severity=severity)


def _with_options(rule: type[Rule], settings: Settings) -> Rule:
    table, where = dict(settings.rules.get(rule.name, {})), f"rules.{rule.name}"
    _check_known(
        table, ("level", *rule.options_type.__struct_encode_fields__), f"{where}: unknown setting"
    )
    if not _has_level_option(rule):
        table.pop("level", None)
    return rule(convert_table(table, rule.options_type, where))


def _check_names(settings: Settings, known: Collection[str]) -> None:
    _check_known(settings.select, known, "select: unknown rule or family")
    _check_known(settings.ignore, known, "ignore: unknown rule or family")
    for names in settings.per_path_ignores.values():
        _check_known(names, known, "per-path-ignores: unknown rule or family")


def _check_options(settings: Settings) -> None:
    rules = catalogue().rules
    _check_known(settings.rules, rules, "rules: unknown rule")
    for name in settings.rules:
        _with_options(rules[name], settings)


def _check_knowledge(settings: Settings) -> None:
    if not settings.knowledge:
        return
    names = [path.stem for path in (rulebook_folder() / "knowledge").glob("*.toml")]
    _check_known(settings.knowledge, names, "knowledge: unknown table")
    knowledge = Knowledge(settings.knowledge)
    for rule in catalogue().rules.values():
        for table in rule.tables:
            if extension := settings.knowledge.get(table.table_name):
                where = f"knowledge.{table.table_name}: unknown key"
                _check_known(extension, table.__struct_encode_fields__, where)
                knowledge.load(table)


def _check_known(names: Iterable[str], known: Collection[str], problem: str) -> None:
    for name in names:
        if name not in known:
            broken = "".join(f" ({failure})" for failure in catalogue().failures[:1])
            raise UsageError(f"{problem} {name!r}{did_you_mean(name, known)}{broken}")

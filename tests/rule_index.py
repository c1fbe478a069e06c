"""Writes docs/rules.md from the rule book. `make rule-index` runs it."""

from pathlib import Path

from smellscan.engine.run.catalogue import rule_infos

INDEX = Path(__file__).resolve().parent.parent / "docs" / "rules.md"
INTRODUCTION = """\
# Rules

<!-- Written by `make rule-index`. Edit the rules' own pages instead. -->

`smellscan rule NAME` shows a rule's page. `--select` and `--ignore` take rule and family names.
A rule marked *preview* runs only with `--preview` or when selected, and the `change` family only
when there is a change to compare, as under `--diff`. Where a page has a section "In preview",
those weaker findings are notes, shown only with `--preview` or when the rule is selected by name.

| Level | Meaning |
|---|---|
| error | The code must fail, or do harm, when the line runs |
| warning | Very likely a defect |
| note | Design advice |

The tables give each rule's usual level. Its page says when a finding gets another.
"""


def index_text():
    rules = rule_infos()
    lines = [INTRODUCTION]
    for family in sorted({rule.family for rule in rules}):
        lines += [f"## {family}", "", "| Rule | Level | Reports |", "|---|---|---|"]
        lines += [_row(rule) for rule in rules if rule.family == family]
        lines.append("")
    return "\n".join(lines)


def _row(rule):
    link = f"[`{rule.name}`](../rules/{rule.family}/{rule.name}.md)"
    level = f"{rule.level}, *preview*" if rule.preview else rule.level
    summary = rule.summary.replace("|", "\\|")
    return f"| {link} | {level} | {summary} |"


if __name__ == "__main__":
    INDEX.write_text(index_text(), encoding="utf-8")

"""What `smellscan rule` shows."""

import sys

from smellscan.cli.streams import is_terminal, write_report
from smellscan.engine.run.catalogue import rule_info, rule_infos


def list_rules() -> None:
    """Every rule on a line, under its family."""
    rules = rule_infos()
    width = max((len(rule.name) for rule in rules), default=0)
    lines = []
    for family in sorted({rule.family for rule in rules}):
        lines.append(family)
        for rule in rules:
            if rule.family == family:
                preview = "(preview) " if rule.preview else ""
                lines.append(f"  {rule.name:{width}}  {rule.level:7}  {preview}{rule.summary}")
    write_report("".join(line + "\n" for line in lines))


def show_page(name: str) -> None:
    """A rule's page: laid out on a terminal, and as its Markdown anywhere else."""
    rule = rule_info(name)
    page = rule.page or f"# {rule.name}\n\n{rule.summary}\n"
    if not is_terminal(sys.stdout):
        write_report(page)
        return
    from rich.console import Console
    from rich.markdown import Markdown

    console = Console()
    with console.capture() as capture:
        console.print(Markdown(page), width=min(console.width, 100))
    write_report(capture.get())

"""What the benchmark's command lines share."""

from pathlib import Path

import click
from platformdirs import user_cache_path

FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)

corpus_option = click.option(
    "--corpus",
    type=FOLDER,
    envvar="SMELLSCAN_CORPUS",
    default=user_cache_path("smellscan-corpus", appauthor=False),
    show_default=True,
    show_envvar=True,
    help="Where releases, environments, tools and results are kept. What it lacks is fetched.",
)

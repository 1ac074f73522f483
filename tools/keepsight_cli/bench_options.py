"""The options that the measuring commands share."""

from pathlib import Path

import click

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, writable=True, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)

dataset = click.argument("dataset", type=FOLDER)
sets = click.option("--set", "sets", multiple=True, metavar="NAME", help="Only this set of clips. Repeatable.")
clips = click.option("--clip", "names", multiple=True, metavar="NAME", help="Only this clip. Repeatable.")
each = click.option("--each", is_flag=True, help="A row a clip too.")
peers = click.option(
    "--peers",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="KEEPSIGHT_PEERS",
    show_envvar=True,
    metavar="PYTHON",
    help="The Python of an environment with opencv-contrib-python-headless.",
)
tracker = click.option("--tracker", metavar="NAME", help="The default tracker unless given.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
html = click.option("--html", type=NEW_FILE, help="Write the report, with plots and rankings.")

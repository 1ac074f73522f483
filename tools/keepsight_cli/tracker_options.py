"""A tracker's options on the command line."""

import json
from collections.abc import Iterable
from typing import Any

import click


def parse_options(pairs: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts as options: a value is JSON where it can be, and otherwise a string."""
    options = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE.", param_hint="--option")
        try:
            options[key] = json.loads(text)
        except ValueError:
            options[key] = text
    return options


tracker_option = click.option(
    "--option",
    "options",
    multiple=True,
    metavar="KEY=VALUE",
    callback=lambda context, parameter, pairs: parse_options(pairs),
    help="An option of the tracker, such as long_term=false. Repeatable.",
)

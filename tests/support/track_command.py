"""Running `keepsight track` inside the test's process, and reading its rows."""

import csv
import io

from click.testing import CliRunner

from keepsight_cli.main import main
from tests.support.footage import true_box


def track(*arguments, status=0):
    outcome = CliRunner().invoke(main, ["track", *map(str, arguments)], catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def box_text(index):
    return ",".join(map(str, true_box(index)))


def on_target(row, index=None):
    truth = true_box(int(row["frame"]) if index is None else index)
    cells = [row[column] for column in ("x", "y", "width", "height")]
    return all(cell and abs(float(cell) - true) < 7 for cell, true in zip(cells, truth, strict=True))

"""What each figure means, and how tables show it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tabulate import tabulate

from keepsight_bench.evaluation.records import Record
from keepsight_bench.reporting.standings import Standing, by_clip, by_set


class Figure(NamedTuple):
    meaning: str
    pattern: str = "{:.3f}"
    higher_is_better: bool = True


FIGURES = {
    "auc": Figure("Area under the success curve: the share of visible frames above each of 21 IoU thresholds"),
    "mask_iou": Figure("Mean IoU with the labelled masks, on the clips that have them; a bare box counts whole"),
    "hits": Figure("Frames with IoU above 0.5", "{:.0f}"),
    "precision": Figure("Share of visible frames with the centre within 20 px"),
    "f": Figure("F-score of tracking precision and recall (VOT-LT), at the tracker's own decision to say lost"),
    "said_lost": Figure("Share of the frames without the target that got no box"),
    "recovered": Figure("Share of the target's returns followed by IoU above 0.3 within 15 frames"),
    "wrong": Figure("Share of visible frames whose box misses the target altogether", higher_is_better=False),
    "accuracy": Figure("Mean IoU under the VOT reset protocol, leaving out 10 frames after each start"),
    "failures": Figure("Resets per 100 visible frames", "{:.2f}", higher_is_better=False),
    "robustness": Figure("Chance of 100 frames without a reset"),
    "ece": Figure("Expected calibration error of confidence, against IoU above 0.5", higher_is_better=False),
    "ms": Figure("CPU time an update on one thread, without decoding or compiling", higher_is_better=False),
    "speed": Figure("Speed relative to OpenCV's CSRT if that ran, or else to the slowest tracker", "{:.1f}×"),
    "vs_opencv": Figure("Speed relative to OpenCV's tracker of the same method", "{:.2f}×"),
}
PARTIAL_NOTE = "* Scored on fewer frames than another tracker of the same set."


def columns(standings: Iterable[Standing]) -> list[str]:
    present = {name for standing in standings for name in standing.figures}
    return [name for name in FIGURES if name in present]


def cell(standing: Standing, name: str) -> str:
    return FIGURES[name].pattern.format(standing.figures[name]) if name in standing.figures else ""


def summary(records: Sequence[Record], each: bool = False, as_json: bool = False) -> str:
    """The figures by set, and by clip too if `each`."""
    levels = {"clip": by_clip(records)} if each else {}
    levels["set"] = by_set(records)
    if not as_json:
        return "\n\n".join(_text_table(groups, level) for level, groups in levels.items())
    document = {
        f"{level}s": {group: {row.tracker: row.figures for row in rows} for group, rows in groups.items()}
        for level, groups in levels.items()
    }
    return json.dumps(document, indent=2)


def _text_table(groups: Mapping[str, list[Standing]], heading: str) -> str:
    standings = [(group, standing) for group in groups for standing in groups[group]]
    names = columns(standing for _, standing in standings)
    rows = [
        [group, standing.tracker + "*" * standing.partial, len(standing.clips), *(cell(standing, n) for n in names)]
        for group, standing in standings
    ]
    align = ["left", "left", *["right"] * (len(names) + 1)]
    table = tabulate(rows, [heading, "tracker", "clips", *names], disable_numparse=True, colalign=align)
    return f"{table}\n{PARTIAL_NOTE}" if any(standing.partial for _, standing in standings) else table

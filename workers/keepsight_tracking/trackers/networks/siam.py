"""The default tracker, whose parts are in `keepsight_tracking.siam`."""

from keepsight_tracking.entry import Entry, Options
from keepsight_tracking.siam import model_files
from keepsight_tracking.siam.redetector import SiamRedetector
from keepsight_tracking.siam.search import SiamSearch

ENTRY = Entry(
    summary="A small Siamese network proposes, and a learned chooser weighs an online filter, motion and look-alikes.",
    citation="Keepsight's own",
    choose_when="Unless you have a reason not to",
    options=Options,
    recipe=lambda options: SiamSearch(),
    redetector=lambda options: SiamRedetector(),
    abilities=("position", "scale", "aspect"),
    cost_ms=0.9,
    revision=f"5-{model_files.digest()}",
)

"""Every setting of `siam` that is not learned.

Lengths are in target spans unless they end in `_PX`, scores are logits, and likenesses are cosines of identity vectors.
"""

from typing import NamedTuple

from keepsight_tracking.longterm.presence import Thresholds

# What the network sees: a crop of so many pixels, in which the target is so many times coarser than in training.
LOOK_PX, SURE_PX, CLOSE_PX = 160, 128, 112
WIDE_PX, WIDE_COARSENESS = 240, 1.25
TILE_PX, TILE_COARSENESS = 256, 1.3
MOST_PROPOSALS = 4
LEAST_SCORE = -3.2

# Levels of belief.
THRESHOLDS = Thresholds(drop=0.02, keep=0.1, learn=0.6, regain=0.45, certain=0.8, patience=4, withhold=0.2, report=0.5)
LOOK_WIDER_BELOW = 0.5
SURE = 0.9
COLLAPSE = (6.5, 9.5)  # falls of the score below its usual level


class Schedule(NamedTuple):
    """When the network runs for a sure target.

    It looks on every so many frames, and sooner if the target has gone further than `travel` or the keyframe's
    correlation is too low. `least_matches` are for the first frames after a look, and the last for all later ones.
    It surveys so many frames after the start, and then now and again.
    """

    look_every: int
    least_matches: tuple[float, ...]
    travel: float
    first_surveys: tuple[int, ...]
    survey_every: int


_ALONE = Schedule(8, (0.7, 0.87, 0.93), 0.6, (2, 8, 12, 16), 40)
_IN_A_CROWD = Schedule(16, (0.7, 0.85), 1.2, (2, 16), 160)
_CROWD_TARGETS = 8


def schedule(targets: int) -> Schedule:
    return _IN_A_CROWD if targets >= _CROWD_TARGETS else _ALONE


KEYFRAME_FAILURES = 2
"""After so many keyframes in a row that matched no frame, they are kept only rarely."""
KEYFRAME_GRIP = 0.3
"""How well the first view must fix both axes."""
KEYFRAME_RESIZE = 0.5
"""The share of an alignment's change of size that is taken."""
JOLT = 0.5
"""If the camera's motion puts a doubtful target so far from where it was looked for, it is looked for again."""
CLEARANCE = 1.5
"""The network looks on every frame while a look-alike is within the box, grown by this."""

BIAS_SLACK = 0.15
"""What the network misses of the first box's log width or height, beyond this, is added to all its boxes."""

# The first view is tried at another of so many angles when the score is below the first and has fallen by the second,
# and that angle is kept if it gains the third.
TURNS = 12
TURN_SCORES = (2.5, 2.0, 2.5)

# The first view places the box in part from the first correlation, and alone from the second.
ANCHOR_MATCH = (0.8, 0.95)
ANCHOR_USEFUL, ANCHOR_RETRY_LOOKS = 0.6, 8
"""Below this usual correlation, the first view is tried only now and then."""
TWIN_MATCH = 0.7
"""Another object that correlates so well with the first view is a look-alike, whatever the network says."""

IN_VIEW = 0.95
"""The share of a box in the picture, below which an edge cuts it."""
ENTERED = 0.15
"""How far from the edges a target that was marked on one must come for its first view to be taken again."""
RELIT_BELOW = 0.8
"""The likeness of the surroundings' hues on two frames, below which the whole picture's look has changed."""
BLANK_RESPONSE = 0.01
"""A filter's peak so low that the picture must be blank."""
FILTER_REACH = 1.0
"""A proposal further than this from the filter's centre needs a response of its own."""
LEARN_EVERY = 3
"""The fewest frames between the filter's lessons."""
LEAST_USUAL_SCORE, LEAST_USUAL_LIKENESS = 2.0, 0.7
USUAL_RATE = 0.05
"""Of the running means that cues are measured against."""

# Look-alikes.
LOOKALIKES = 6
LOOKALIKE_SCORE = -0.6
LOOKALIKE_LIKENESS, LOOKALIKE_MARGIN = 0.6, 0.15
CREDIT_SCORES = (1.0, 3.5)
"""The target's scores between which what is seen beside it comes to count as another object."""
LOOKALIKE_COAST_FRAMES = 40
SURVEY_NEAR_EVERY = 8
STEADY_MISS, COASTING_MISS = 0.03, 0.08
"""Usual misses of the prediction, below which a target believes in an overlapping look-alike, and coasts by one."""
LEARN_BELOW_CONTEST = 0.2
RIVALS_LEAD = 0.2
"""Where two touch, a proposal that is nearer a look-alike's path by more than this is doubted."""
CONTESTED_PULL = 0.1
"""How far a box that a look-alike overlaps moves the prediction."""

# The search for a lost target.
SCAN_SIZES = (1.0, 1.0, 1.9, 1.0, 1.0, 0.55, 1.0)
"""Of the target's usual size, on successive turns."""
SCAN_SCORE, SCAN_LIKENESS = -1.5, 0.45
FAR, FAR_LIKENESS_CHANGE = 2.0, (-0.42, -0.17)
"""A find far from the old place needs nearly the target's usual likeness."""
LONG_LOST_S, LONG_SCAN_SLACK = 3.0, 0.3
"""After this long the old place is no likelier than any other, and a tile must come this near the usual likeness."""
TURNS_A_SECOND, STILL_EVERY, OLD_PLACE_EVERY = 8, 2, 8
"""A long search scans on each turn, or on one in so many while nothing moves, and on some looks at the old place."""
LOST_A_SHARE, MOST_SHARES, UNSHARED_FRAMES = 5, 5, 2
"""Each so many lost targets thin out one another's searches further, up to a factor, after a loss's first frames."""
HURRY_FRAMES = 20
"""After a gap, or a cut back to the target's scene, the search is this long as eager as after a loss."""

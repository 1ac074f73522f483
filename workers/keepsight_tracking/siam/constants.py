"""The settings of `siam` that are not learned, but for the sizes of its parts and the scaling of its cues.

Lengths are in target spans unless they end in `_PX`, scores are logits, and likenesses are cosines of identity vectors.
"""

from typing import NamedTuple

from keepsight_tracking.longterm.presence import Thresholds

# What the network sees: a crop of so many pixels, in which the target is so many times coarser than in training.
LOOK_PX, SURE_PX, CLOSE_PX = 160, 128, 112
WIDE_PX, WIDE_COARSENESS = 240, 1.25
TILE_PX, TILE_COARSENESS = 256, 1.3
TILE_SIZE_STEP, MOST_TILES_ACROSS = 1.25, 24

# From the network's cells to proposals.
MOST_PROPOSALS, LEAST_SCORE, SAME_OBJECT_IOU = 4, -3.2, 0.4
MOST_CELLS, FAINT = 40, 1.5
"""A cell that scores so far under any group's best would hardly count in its mean."""

# Levels of belief.
THRESHOLDS = Thresholds(drop=0.02, keep=0.1, learn=0.6, regain=0.45, certain=0.8, patience=4, withhold=0.2, report=0.5)
LOOK_WIDER_BELOW = 0.5
SURE = 0.9
COLLAPSE = (6.5, 9.5)  # falls of the score below its usual level


class Schedule(NamedTuple):
    """When the network runs for a sure target.

    It looks on every so many frames, and sooner if the target has gone further than `travel` or the keyframe's
    correlation is too low. `least_matches` are for the first frames after a look, and the last for all later ones.
    It surveys so many frames after the start, and then now and again. Recent views are at least so many frames apart.
    """

    look_every: int
    least_matches: tuple[float, ...]
    travel: float
    first_surveys: tuple[int, ...]
    survey_every: int
    recent_every: int


_ALONE = Schedule(8, (0.7, 0.87, 0.93), 0.6, (2, 8, 12, 16), 40, 16)
_IN_A_CROWD = Schedule(16, (0.7, 0.85), 1.2, (2, 16), 160, 64)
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
"""Each frame has a look and a thumbnail while a look-alike is within the box, grown by this."""

BIAS_SLACK = 0.15
"""What the network misses of the first box's log width or height, beyond this, is added to all its boxes."""

# The first view is tried at another of so many angles when the score is below the first and has fallen by the second,
# and that angle is kept if it gains the third.
TURNS = 12
TURN_SCORES = (2.5, 2.0, 2.5)
UPRIGHT_EVERY, UPRIGHT_AFTER = 5, 4
"""A turned view is checked against the upright one on every so many looks, and dropped after so many frames lost."""

RECENT_DROP = 1.0
"""How far below the usual one a recent view's score may be."""

# The first view places the box in part from the first correlation, and alone from the second.
ANCHOR_MATCH = (0.8, 0.95)
ANCHOR_USEFUL, ANCHOR_RETRY_LOOKS = 0.6, 8
"""Below this usual correlation, the first view is tried only now and then."""
OWN_MATCH = 0.85
"""A box that correlates so well with the first view is surely the target's, even with a twin touching it."""
TWIN_MATCH = 0.7
"""Another object that correlates so well with the first view is a look-alike, whatever the network says."""

IN_VIEW = 0.95
"""The share of a box in the picture, below which an edge cuts it."""
AT_EDGE, HIDDEN_DECAY = 0.1, 0.99
"""A box so near an edge keeps this share of its known length, from look to look."""
ENTERING_RESHAPE, ENTERED = 0.5, 0.15
"""A target that was marked on an edge gets a new first view when the log of its aspect has changed by the first, and
a last one when it is sure and the second from the edges."""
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

# Motion.
PACE_RATES = (0.0, 0.6, 0.15, 0.25)
"""Each model's rate of learning its velocity: at rest in the picture, darting in it, gliding in it, and moving through
the scene. The last adds the camera's motion."""
ERROR_RATE, FIRST_ERROR, LEAST_ERROR = 0.15, 0.2, 0.01
LOST_DAMPING = 0.93
MOST_ELAPSED = 3.0
"""A longer wait between frames counts as so many usual intervals."""
SAME_SCENE = 0.5
"""The correlation of two thumbnails that show one scene."""

# Look-alikes.
LOOKALIKES = 6
LOOKALIKE_SCORE = -0.6
LOOKALIKE_LIKENESS, LOOKALIKE_MARGIN = 0.6, 0.15
CREDIT_SCORES = (1.0, 3.5)
"""The target's scores between which what is seen beside it comes to count as another object."""
CREDIT_RATE, DISCREDIT = 0.15, 0.4
LOOKALIKE_COAST_FRAMES, FORGOTTEN_FRAMES = 40, 600.0
"""How long one is followed unseen, and how long it is remembered."""
FIRST_SIGHTINGS = 4
"""While the target is lost, only these amend a look-alike's identity: a later one may be of the target itself."""
OWN_SPANS = 0.35
"""What lies nearer than this is a part of the target."""
APART = 0.3
"""The most that a new look-alike's box and the target's may cover of each other."""
NEARNESS_SIGMA, LEAST_NEARNESS, HOLDING_CLAIM = 0.3, 0.1, 0.3
UNLIKE, ALIKE = 0.45, 0.75
TARGETS_LEAD = (0.08, 0.2)
"""The target's lead in likeness, over which a look-alike loses its hold on a proposal."""
RIVALS_LIKENESS_LEAD = 0.2
"""What is so much more like a known look-alike than like the target is never found anew."""
MINGLED_IOU = 0.25
"""A sighting that overlaps a contested target so far may show either."""
COASTING_MISS = 0.08
"""The usual miss of the prediction, below which a target coasts by a look-alike."""
LEARN_BELOW_CONTEST = 0.2
RIVALS_LEAD = 0.2
"""Where two touch, a proposal that is nearer a look-alike's path by more than this is doubted."""
CONTESTED_PULL = 0.1
"""How far a box that a look-alike overlaps moves the prediction."""

# The search for a lost target.
SCAN_SIZES = (1.0, 1.0, 1.9, 1.0, 1.0, 0.55, 1.0)
"""Of the target's usual size, on successive turns."""
CHANGED_LEVELS, CHANGE_FRAMES, STILL_WEIGHT = 14, 12, 0.15
"""A change in the thumbnail draws the search for so many frames. A tile without one has this weight."""
SCAN_SCORE, SCAN_LIKENESS = -1.5, 0.45
FAR, FAR_LIKENESS_CHANGE = 2.0, (-0.42, -0.17)
"""A find far from the old place needs nearly the target's usual likeness."""
LONG_LOST_S, LONG_SCAN_SLACK = 3.0, 0.3
"""After this long the old place is no likelier than any other, and a tile must come this near the usual likeness."""
TURNS_A_SECOND, STILL_EVERY, OLD_PLACE_EVERY = 8, 2, 8
"""A long search scans on each turn, or on one in so many while nothing moves, and on some looks at the old place."""
LONGEST_PERIOD = 8
"""The most frames between its turns."""
LOST_A_SHARE, MOST_SHARES, UNSHARED_FRAMES = 5, 5, 2
"""Each so many lost targets thin out one another's searches further, up to a factor, after a loss's first frames."""
HURRY_FRAMES = 20
"""After a gap, or a cut back to the target's scene, the search is this long as eager as after a loss."""

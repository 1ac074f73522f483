"""The real evaluation clips, which live outside the repository."""

import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("KEEPSIGHT_TEST_DATA", Path(__file__).resolve().parents[3] / "shared"))
SEQUENCES = SHARED / "sequences"

needs_clips = pytest.mark.skipif(not SEQUENCES.is_dir(), reason="the real clips are not beside the checkout")

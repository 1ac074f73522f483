"""The environment in which OpenCV's contrib trackers are installed."""

import os
from pathlib import Path

PEERS = os.environ.get("KEEPSIGHT_PEERS", str(Path(__file__).resolve().parents[2] / ".peers/bin/python"))

"""How long the seeded fuzzers run: `FUZZ_EFFORT=20 pytest tests/fuzz` tries twenty times as much."""

import os

EFFORT = int(os.environ.get("FUZZ_EFFORT", 1))

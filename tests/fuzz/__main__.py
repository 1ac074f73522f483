"""Runs one target under atheris until it fails or its time is up.

python -m tests.fuzz envelope|snapshot|state [-max_total_time=60] [other libFuzzer flags] [FAILING_INPUT]
"""

import sys
from importlib import import_module
from pathlib import Path
from random import Random

import atheris

# numba cannot compile instrumented code. The kernels load later, with their trackers, and so give no coverage.
with atheris.instrument_imports(include=["keepsight_proto", "keepsight_worker", "keepsight_tracking"]):
    import_module("keepsight_worker.session.state")
target = import_module(f"tests.fuzz.targets.{sys.argv[1]}")


def mutate(data, most_bytes, seed):
    random = Random(seed)
    return (target.mutate(data, random) if random.random() < 0.5 else atheris.Mutate(data, most_bytes))[:most_bytes]


import_module("keepsight_tracking").use_one_thread()
corpus = Path("out", "corpus", sys.argv[1])
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(target.seeds()):
    (corpus / str(number)).write_bytes(seed)
    target.check(seed)  # Compiling must not count as a hang.
flags = ["-timeout=10", "-rss_limit_mb=2048", "-max_len=8192", "-artifact_prefix=out/", *sys.argv[2:]]
inputs = [str(corpus)] if all(flag.startswith("-") for flag in flags) else []
atheris.Setup([sys.argv[0], *flags, *inputs], target.check, custom_mutator=mutate)
atheris.Fuzz()

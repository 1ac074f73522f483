"""Finds the Python in which OpenCV's contrib trackers are installed."""

import subprocess
from pathlib import Path

from keepsight_proto.errors import KeepsightError

SETUP_COMMAND = (
    "python3 -m venv .peers && .peers/bin/pip install opencv-contrib-python-headless fastapi uvicorn websockets"
)


def checked_python(python: Path | None, *modules: str) -> Path:
    """`python`, once it has shown that it imports the contrib trackers and `modules`."""
    advice = f"Make one with `{SETUP_COMMAND}`, and pass `--peers .peers/bin/python`."
    if python is None:
        raise KeepsightError("no_peers", f"OpenCV's trackers need an environment of their own. {advice}")
    probe = f"import {', '.join(('cv2', *modules))}; cv2.TrackerCSRT_create"
    try:
        subprocess.run([python, "-I", "-c", probe], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise KeepsightError("no_peers", f"{python} cannot run `{probe}`. {advice}") from error
    return python


def script_command(python: Path, script: str, *arguments: str) -> list[str]:
    """Isolated, so that neither this folder nor PYTHONPATH can shadow the environment's own `cv2`."""
    return [str(python), "-I", str(Path(__file__).with_name(script)), *arguments]

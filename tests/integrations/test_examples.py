import json
import os
import re
import runpy
import subprocess
from pathlib import Path

import pytest

from keepsight import Client
from tests.support.footage import moving_patch, true_box, write_images
from tests.support.shared_server import KEY, server_url

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_curl_example_tracks_and_ends_its_session(tmp_path):
    files = sorted(write_images(tmp_path / "frames", moving_patch(6), ".jpg").iterdir())
    command = [EXAMPLES / "curl.sh", server_url(), *map(str, true_box(0)), *files]
    with Client(server_url(), KEY) as client:
        before = client.sessions()
        output = subprocess.check_output(command, env=os.environ | {"KEEPSIGHT_API_KEY": KEY}, text=True)
        assert all(session in before for session in client.sessions())
    results = [json.loads(line) for line in output.splitlines()]
    assert [result["frame"] for result in results] == list(range(6))
    assert list(results[5]["targets"][0]["box"].values()) == pytest.approx(true_box(5), abs=5)


def test_the_pan_tilt_example_follows_and_stops_when_the_target_is_lost(capsys):
    example = runpy.run_path(str(EXAMPLES / "pan_tilt.py"))
    camera = example["SimulatedCamera"]()
    with Client(server_url(), KEY) as client:
        example["follow"](client, camera, camera.first_box)
    *steering, last = capsys.readouterr().out.splitlines()
    assert 4 <= float(re.fullmatch(r"([\d.]+) s: lost, stopping", last)[1]) < 4.3
    assert all(abs(int(offset)) < 45 for line in steering[30:120] for offset in re.findall(r"[+-]\d+", line))
    assert camera.corner[0] > 700
    assert camera.speed.tolist() == [0, 0]

import re

import pytest
from click.testing import CliRunner

from keepsight.sources import VideoFile
from keepsight_cli.demo_clip import DemoClip
from keepsight_cli.main import main


def test_the_demo_loses_the_balloon_finds_it_again_and_writes_the_video(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = CliRunner().invoke(main, ["demo"], catch_exceptions=False)
    changes = re.findall(r"frame +(\d+) +(\w+).*?(?:at \((\d+), (\d+)\))?$", outcome.output, re.MULTILINE)
    assert [status for _, status, _, _ in changes] == ["tracking", "lost", "redetected", "tracking"], outcome.output
    clip, (frame, _, x, y) = DemoClip(), changes[-1]
    true_x, true_y = clip.box(int(frame))[:2]
    assert (int(x), int(y)) == pytest.approx((max(true_x, 0), true_y), abs=30)  # boxes are clipped to the picture
    assert len(VideoFile(tmp_path / "out" / "demo.mp4")) == len(clip)

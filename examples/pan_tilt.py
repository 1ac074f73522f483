"""Keep a target centred with a pan-tilt camera, and stop the motors when it is lost.

    python examples/pan_tilt.py http://127.0.0.1:8000

The camera is simulated. For a real one, give `follow` an object with the same `read` and `drive`.
"""

import os
import sys

import numpy as np
from PIL import Image

from keepsight import Client, Frame

WIDTH, HEIGHT, FPS = 480, 360, 30
GAIN_PER_S = 6.0


def follow(client, camera, box):
    """Steer until the target is lost."""
    with client.track(box, mode="live") as stream:
        try:
            while True:
                pixels, timestamp = camera.read()
                target = stream.track(Frame(pixels, timestamp=timestamp)).targets[0]
                if target.status == "lost":
                    print(f"{timestamp:.2f} s: lost, stopping")
                    return
                right_px = target.box.x + target.box.width / 2 - pixels.shape[1] / 2
                down_px = target.box.y + target.box.height / 2 - pixels.shape[0] / 2
                camera.drive(GAIN_PER_S * right_px, GAIN_PER_S * down_px)
                print(f"{timestamp:.2f} s: {right_px:+.0f}, {down_px:+.0f} px from the centre")
        finally:
            camera.drive(0, 0)  # Also when the link fails: a camera must never run on blind.


class SimulatedCamera:
    """Looks at part of a wide field, where a patterned marker wanders for four seconds and then vanishes."""

    first_box = (300, 120, 48, 48)

    def __init__(self):
        self._field = self._blotches(1, (1600, 900), grain_px=30) // 4 + 70
        self._marker = self._blotches(2, (48, 48), grain_px=8)
        self._time_s = 0.0
        self.corner = np.array([100.0, 270.0])
        self.speed = np.zeros(2)

    def drive(self, pan_px_s, tilt_px_s):
        self.speed = np.clip([pan_px_s, tilt_px_s], -400, 400)

    def read(self):
        scene, time_s = self._field.copy(), self._time_s
        if time_s < 4:
            x, y = round(400 + 150 * time_s), round(390 + 90 * np.sin(1.5 * time_s))
            scene[y : y + 48, x : x + 48] = self._marker
        self.corner = np.clip(self.corner + self.speed / FPS, 0, (1600 - WIDTH, 900 - HEIGHT))
        self._time_s += 1 / FPS
        left, top = self.corner.astype(int)
        return scene[top : top + HEIGHT, left : left + WIDTH], time_s

    @staticmethod
    def _blotches(seed, size, grain_px):
        cells = np.random.default_rng(seed).integers(0, 256, (size[1] // grain_px, size[0] // grain_px, 3), np.uint8)
        return np.asarray(Image.fromarray(cells).resize(size))


if __name__ == "__main__":
    with Client(sys.argv[1], os.environ.get("KEEPSIGHT_API_KEY"), patience_s=1, timeout_s=2) as client:
        follow(client, SimulatedCamera(), SimulatedCamera.first_box)

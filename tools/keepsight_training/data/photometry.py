"""What a camera and the light do to a scene: colour, exposure, shading, resolution, blur and noise."""

import math
from random import Random
from typing import Any, NamedTuple

import cv2
import numpy as np

from keepsight_tracking.arrays import Floats, Pixels
from keepsight_tracking.kernel import kernel
from keepsight_training.data.compositor import Words, words

_NOISE = np.random.default_rng(0).standard_normal(1 << 18, np.float32)
_LONGEST_ROW = 4096
_COLOUR = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
_GREY = (0.114, 0.587, 0.299) * 3


class Camera(NamedTuple):
    """What all the views of one scene share. `mixing` is a 3×3 matrix, and `coarseness` the pixels to a real one."""

    mixing: tuple[float, ...] = _COLOUR
    offset: float = 0.0
    coarseness: float = 1.0
    noise: float = 0.0

    @classmethod
    def draw(cls, rng: Random) -> "Camera":
        mixing: tuple[float, ...] = _COLOUR
        offset, kind = 0.0, rng.random()
        if kind < 0.13:
            mixing = _GREY
        elif kind < 0.16:  # as a thermal camera might show it
            mixing, offset = tuple(-value for value in _GREY), 255.0
        elif kind < 0.3:
            mixing = tuple(value for row in rng.sample(range(3), 3) for value in _COLOUR[3 * row : 3 * row + 3])
        elif kind < 0.45:
            vividness = rng.uniform(0.3, 1.5)
            mixing = tuple(grey + vividness * (own - grey) for own, grey in zip(_COLOUR, _GREY, strict=True))
        if rng.random() < 0.25:  # haze, or dusk
            contrast = rng.uniform(0.35, 1)
            mixing = tuple(value * contrast for value in mixing)
            offset = offset * contrast + (1 - contrast) * rng.uniform(0, 180)
        coarseness = math.exp(rng.uniform(0.3, 1.75)) if rng.random() < 0.33 else 1.0
        return cls(mixing, offset, coarseness, rng.uniform(0, 7) if rng.random() < 0.3 else 0.0)

    def from_afar(self, rng: Random) -> "Camera":
        """With fewer pixels, and some haze."""
        contrast = rng.uniform(0.6, 1)
        mixing = tuple(value * contrast for value in self.mixing)
        offset = self.offset * contrast + (1 - contrast) * rng.uniform(80, 170)
        return Camera(mixing, offset, max(self.coarseness, rng.uniform(2, 6)), self.noise)


class Light(NamedTuple):
    """One view's exposure. `curve` lifts the middle tones, and `shading` is the gain's slope across and down."""

    gains: tuple[float, float, float] = (1.0, 1.0, 1.0)
    offset: float = 0.0
    curve: float = 0.0
    shading: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def draw(cls, rng: Random, amount: float) -> "Light":
        gauss = rng.gauss
        gain, cast, slope = math.exp(gauss(0, 0.22 * amount)), 0.04 * amount, 0.002 * amount
        return cls(
            (gain * (1 + gauss(0, cast)), gain * (1 + gauss(0, cast)), gain * (1 + gauss(0, cast))),
            gauss(0, 8 * amount),
            min(max(gauss(0, 0.2 * amount), -0.9), 0.9),
            (gauss(0, slope), gauss(0, slope)),
        )


def cast_shadow(canvas: Pixels, rng: Random) -> None:
    """Darken all that lies beyond a straight edge."""
    side, slant = len(canvas), rng.gauss(0, 0.5)
    edge = side * rng.uniform(0.2, 0.8) + slant * (np.arange(side) - side / 2)
    beyond = np.greater.outer(np.arange(side), edge)
    gain = rng.uniform(0.3, 0.7)
    darker = cv2.multiply(canvas, (gain, gain, gain, 1.0))
    mask = np.rot90(beyond, rng.randrange(4))
    cv2.copyTo(darker, np.ascontiguousarray(mask).view(np.uint8), canvas)


def expose(canvas: Pixels, camera: Camera, light: Light, rng: Random, blur_px: tuple[int, int] = (1, 1)) -> None:
    """Change the canvas into what the camera records."""
    size = canvas.shape[1::-1]
    if blur_px != (1, 1):
        cv2.blur(canvas, blur_px, canvas)
    small: Any = canvas
    if camera.coarseness > 1.2:
        if camera.coarseness > 2.5:  # halving first averages the pixels that one step would skip
            small = cv2.resize(small, (size[0] // 2, size[1] // 2))
        small = cv2.resize(small, (round(size[0] / camera.coarseness), round(size[1] / camera.coarseness)))
    grey = camera.mixing[0:3] == camera.mixing[3:6]
    gains = (light.gains[1],) * 3 if grey else light.gains
    noise = _NOISE[rng.randrange(_LONGEST_ROW) :]
    shading = light.shading[0] * size[0] / small.shape[1], light.shading[1] * size[0] / small.shape[1]
    matrix = np.array([*camera.mixing, *gains, camera.offset, light.offset, light.curve, *shading, camera.noise], "f")
    _expose(words(small), matrix, noise)
    if small is not canvas:
        cv2.resize(small, size, canvas)


@kernel
def _expose(pixels: Words, settings: Floats, noise: Floats) -> None:
    m0, m1, m2, m3, m4, m5, m6, m7, m8, blue_gain, green_gain, red_gain = settings[:12]
    floor, offset, curve, slope_x, slope_y, sigma = settings[12:]
    rows, columns = pixels.shape
    for y in range(rows):
        row, start = pixels[y], y * 977 % (len(noise) - _LONGEST_ROW)
        grain, level = noise[start : start + columns], np.float32(1 + slope_y * (y - rows / 2) - slope_x * columns / 2)
        for x in range(columns):
            pixel = row[x]
            b, g, r = (
                np.float32(np.int32(pixel & 255)),
                np.float32(np.int32(pixel >> 8 & 255)),
                np.float32(np.int32(pixel >> 16 & 255)),
            )
            shade, added = max(level + slope_x * np.float32(np.int32(x)), np.float32(0.2)), offset + sigma * grain[x]
            row[x] = (
                _toned(m0 * b + m1 * g + m2 * r + floor, curve, blue_gain * shade, added)
                | _toned(m3 * b + m4 * g + m5 * r + floor, curve, green_gain * shade, added) << 8
                | _toned(m6 * b + m7 * g + m8 * r + floor, curve, red_gain * shade, added) << 16
                | pixel & 0xFF000000
            )


@kernel
def _toned(value: np.float32, curve: np.float32, gain: np.float32, added: np.float32) -> np.int32:
    lifted = value + curve * value * (np.float32(1) - value * np.float32(1 / 255))
    return min(max(np.int32(lifted * gain + added + np.float32(0.5)), np.int32(0)), np.int32(255))

"""The demo's clip: a balloon drifts over hills at dusk, leaves on the right and comes back on the left."""

from collections.abc import Iterator, Sequence
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from keepsight.sources import Picture, Pixels

Floats = NDArray[np.float32]

WIDTH, HEIGHT = 960, 540
BALLOON_WIDTH, BALLOON_HEIGHT = 84, 116
OUTWARD_FRAMES, AWAY_FRAMES, RETURN_FRAMES = 110, 25, 105
SKY_BGR = [(120, 62, 38), (168, 118, 104), (164, 168, 238), (150, 214, 255)]
RIDGES_BGR = [(150, 128, 168), (122, 92, 118), (88, 62, 72), (52, 38, 36)]
GORES_BGR = [(52, 58, 226), (235, 244, 252), (44, 178, 252), (150, 140, 22)]


class DemoClip:
    """A clip that is drawn as it is read."""

    fps = 30.0

    def __init__(self) -> None:
        self._landscape = _landscape(np.random.default_rng(7))
        self._balloon = _balloon()

    def __len__(self) -> int:
        return OUTWARD_FRAMES + AWAY_FRAMES + RETURN_FRAMES

    def __iter__(self) -> Iterator[Picture]:
        return self.read(range(len(self)))

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        return (Picture(index, index / self.fps, partial(self._draw, index)) for index in indices)

    def box(self, index: int) -> tuple[float, float, float, float]:
        """Where the balloon is, which may be outside the picture."""
        back = OUTWARD_FRAMES + AWAY_FRAMES
        if index < back:
            x = 250 + (WIDTH - 250) * (index / OUTWARD_FRAMES) ** 1.4
        else:
            x = -BALLOON_WIDTH + 560 * np.sin((index - back) / RETURN_FRAMES * np.pi / 2)
        return float(x), float(130 + 45 * np.sin(index / 24)), BALLOON_WIDTH, BALLOON_HEIGHT

    def _draw(self, index: int) -> Pixels:
        pixels = self._landscape.copy()
        x, y, _, _ = self.box(index)
        left, right, top = max(0, int(x)), min(WIDTH, int(x) + BALLOON_WIDTH + 1), int(y)
        if left < right:
            shift = np.array([[1, 0, x - left], [0, 1, y - top]])
            sprite = cv2.warpAffine(self._balloon, shift, (right - left, BALLOON_HEIGHT + 1))
            behind = pixels[top : top + BALLOON_HEIGHT + 1, left:right]
            behind[:] = (sprite[..., :3] + behind * (1 - sprite[..., 3:])).clip(0, 255)
        return pixels


def _noise(random: np.random.Generator, rows: int, columns: int, octaves: int) -> Floats:
    """Fractal noise over the picture, about -1..1."""
    total = np.zeros((HEIGHT, WIDTH), np.float32)
    for octave in range(octaves):
        cells = random.uniform(-1, 1, (rows << octave, columns << octave)).astype(np.float32)
        total += cv2.resize(cells, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC) * 0.5**octave
    return total


def _landscape(random: np.random.Generator) -> Pixels:
    y, x = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
    stops = np.linspace(0, 0.72 * HEIGHT, len(SKY_BGR))
    scene = np.dstack([np.interp(y, stops, channel) for channel in np.transpose(SKY_BGR)])

    def paint(colour: tuple[int, int, int], cover: Floats) -> None:
        scene[:] += (np.array(colour) - scene) * cover.clip(0, 1)[..., None]

    from_sun = np.hypot(x - 0.7 * WIDTH, y - 0.58 * HEIGHT)
    paint((170, 226, 255), 0.8 * np.exp(-from_sun / 150))
    paint((228, 248, 255), (34 - from_sun) / 2)
    paint((205, 205, 250), (_noise(random, 9, 4, 5) - 0.15).clip(0, 1) * 0.55 * np.sin(np.pi * y / HEIGHT))
    for depth, colour in enumerate(RIDGES_BGR):
        below = y - (0.66 + 0.085 * depth) * HEIGHT - (34 - 5 * depth) * _noise(random, 1, 6, 6)[0]
        paint(colour, below)
        paint((176, 170, 214), below.clip(0, 110) / (330 + 260 * depth))
    return scene.clip(0, 255).astype(np.uint8)


def _balloon(oversampling: int = 4) -> Floats:
    """BGR premultiplied by the fourth channel, its opacity."""
    height, width = BALLOON_HEIGHT * oversampling, BALLOON_WIDTH * oversampling
    down, across = np.meshgrid(np.linspace(0, 1, height), np.linspace(-1, 1, width), indexing="ij")
    dome = np.sqrt((1 - (1 - down / 0.34) ** 2).clip(1e-6))
    taper = 0.2 + 0.8 * np.cos(((down - 0.34) / 0.46).clip(0, 1) * np.pi / 2)
    sine = across / np.where(down < 0.34, dome, taper)
    longitude = np.arcsin(sine.clip(-1, 1))
    gore = (longitude / np.pi + 0.5) * 9
    cloth = np.array(GORES_BGR)[(np.abs(gore.astype(int) - 4) + (np.abs(down - 0.44) < 0.06)) % len(GORES_BGR)]
    light = (0.55 + 0.5 * np.cos(longitude - 0.5)) * (0.88 + 0.12 * np.sin(gore % 1 * np.pi)) * (1.04 - 0.3 * down)
    sprite = np.zeros((height, width, 4), np.float32)
    ropes = (down >= 0.8) & (down < 0.9) & (np.abs(np.abs(across) - 0.19 + 0.7 * (down - 0.8)) < 0.015)
    sprite[ropes] = (40, 40, 50, 1)
    sprite[(down >= 0.9) & (np.abs(across) < 0.15 - 0.3 * (down - 0.9))] = (38, 72, 116, 1)
    envelope = (np.abs(sine) <= 1) & (down < 0.8)
    sprite[envelope] = np.dstack([cloth * light[..., None], np.ones_like(light)])[envelope]
    return np.asarray(cv2.resize(sprite, (BALLOON_WIDTH, BALLOON_HEIGHT), interpolation=cv2.INTER_AREA), np.float32)

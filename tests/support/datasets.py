"""Small generated data sets in the layouts that `keepsight eval` reads."""

import json

import cv2
import numpy as np

from tests.support.footage import moving_patch, true_box, write_video


def truth(count, hidden=()):
    return np.array([[np.nan] * 4 if n in hidden else true_box(n) for n in range(count)], dtype=float)


def write_frames(folder, count, hidden=(), pattern="{:08}.jpg"):
    folder.mkdir(parents=True, exist_ok=True)
    for index, pixels in enumerate(moving_patch(count, hidden)):
        (folder / pattern.format(index + 1)).write_bytes(cv2.imencode(".jpg", pixels)[1])


def write_rows(path, rows):
    np.savetxt(path, rows, fmt="%g", delimiter=",")


def indexed(root, clips):
    """`clips` maps a name to (set, frames, hidden frames)."""
    root.mkdir(exist_ok=True)
    for name, (_, count, hidden) in clips.items():
        write_video(root / f"{name}.mp4", moving_patch(count, hidden))
        write_rows(root / f"{name}.txt", truth(count, hidden))
    (root / "index.json").write_text(json.dumps([{"name": name, "set": clips[name][0]} for name in clips]))
    return root


def otb(folder, count, pattern="{:04}.jpg"):
    write_frames(folder / "img", count, pattern=pattern)
    write_rows(folder / "groundtruth_rect.txt", truth(count) + np.array([1, 1, 0, 0]))


def vot(folder, count, hidden=()):
    write_frames(folder / "color", count, hidden)
    x, y, width, height = truth(count, hidden).T
    corners = np.column_stack([x, y, x + width, y, x + width, y + height, x, y + height])
    rows = ("nan,nan,nan,nan" if n in hidden else ",".join(map(str, row)) for n, row in enumerate(corners))
    (folder / "groundtruth.txt").write_text("\n".join(rows) + "\n")
    (folder / "sequence").write_text(f"channels.color=color/%08d.jpg\nformat=default\nfps=20\nname={folder.name}\n")


def got10k(folder, count, hidden=()):
    write_frames(folder, count, hidden)
    write_rows(folder / "groundtruth.txt", truth(count))
    write_rows(folder / "absence.label", [n in hidden for n in range(count)])


def lasot(folder, count, hidden=()):
    write_frames(folder / "img", count, hidden)
    write_rows(folder / "groundtruth.txt", truth(count))
    write_rows(folder / "full_occlusion.txt", [[n in hidden[:1] for n in range(count)]])
    write_rows(folder / "out_of_view.txt", [[n in hidden[1:] for n in range(count)]])

"""Marking, correcting and removing targets, and choosing trackers."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from keepsight_proto.envelope import unpack
from tests.support.console import TRACKING_BGR, box_of, decode, painted_with
from tests.support.footage import SIDE, moving_patch, true_box, write_video
from tests.support.plain_client import box
from tests.support.server import wait_until

pytestmark = pytest.mark.xdist_group("console")

SCENERY = (20, 150, 60, 60)


def trackers_in_use(api):
    return sorted(session["tracker"] for session in api.get("/v1/sessions").json()["sessions"])


def test_pause_correct_remove_and_go_on(console, clip):
    markup = "<img src=x>"
    console.load(clip)
    console.mark(SCENERY)
    console.mark((240, 20, 50, 50), markup)
    expect(console.targets.last).to_contain_text(markup)
    console.drag((50, 50, 100, 0))
    expect(console.notice).to_contain_text(re.compile("cannot be tracked.*invalid_box"))
    console.step(5)
    expect(console.notice).to_be_hidden()
    console.click("Correct 1")
    console.drag(true_box(5))
    console.step(3)
    console.click(f"Remove {markup}")
    expect(console.targets).to_have_count(1)
    console.play_to_end()

    rows = console.download()
    corrected = [row for row in rows if row["target"] == "1"]
    assert [int(row["frame"]) for row in corrected] == list(range(20))
    assert box_of(corrected[5]) == pytest.approx(true_box(5), abs=1)
    assert box_of(corrected[19]) == pytest.approx(true_box(19), abs=5)
    assert [int(row["frame"]) for row in rows if row["target"] == markup] == list(range(8))


def test_a_drag_holds_the_playing_picture_and_then_lets_it_go(console):
    console.size = (1280, 720)
    console.click("Play")
    expect(console.part("frame")).not_to_have_text("0")
    console.page.mouse.move(*console.on_screen(330, 330))
    console.page.mouse.down()
    held = int(console.part("frame").inner_text())
    console.page.wait_for_timeout(300)
    console.page.mouse.move(*console.on_screen(440, 440))
    console.page.mouse.up()
    expect(console.part("frame")).not_to_have_text(str(held))
    console.click("Pause")
    assert int(console.download()[0]["frame"]) == held


def test_another_tracker_takes_over_even_a_lost_target(console, api, tmp_path):
    console.load(write_video(tmp_path / "gap.mp4", moving_patch(30, hidden=range(3, 12))))
    console.page.get_by_label("Tracker", exact=True).select_option("static")
    console.mark(true_box(0))
    console.step(10)
    expect(console.targets).to_contain_text("lost")
    console.page.get_by_label("Tracker", exact=True).select_option("dcf")
    console.play_to_end()

    rows = console.download()
    assert [int(row["frame"]) for row in rows] == list(range(30))
    assert box_of(rows[-1]) == pytest.approx(true_box(29), abs=5)
    wait_until(lambda: not trackers_in_use(api), what="both sessions' deletion")


def test_two_trackers_are_compared_on_the_same_frames(console, api, clip):
    console.load(clip)
    console.page.get_by_label("Tracker", exact=True).select_option("dcf")
    console.mark(true_box(0))
    console.page.get_by_label("Compare with").select_option("static")
    console.step(4)
    expect(console.part("caption")).to_have_text(["dcf", "static"])
    assert trackers_in_use(api) == ["dcf", "static"]

    moving, still = console.download("Download CSV of dcf"), console.download("Download CSV of static")
    assert [row["frame"] for row in moving] == [row["frame"] for row in still] == list("01234")
    assert box_of(moving[4]) == pytest.approx(true_box(4), abs=3)
    assert box_of(still[1]) == pytest.approx(true_box(0), abs=1)

    console.page.get_by_label("Compare with").select_option("")
    wait_until(lambda: trackers_in_use(api) == ["dcf"], what="the second session's deletion")


def test_a_polygon_starts_a_target_whose_mask_is_drawn(console, tmp_path):
    sent = []
    console.page.once("websocket", lambda socket: socket.on("framesent", lambda message: sent.append(message)))
    console.load(write_video(tmp_path / "still.mp4", [*moving_patch(1)] * 3))
    console.page.get_by_label("Tracker", exact=True).select_option("contour")
    console.click("Polygon")
    x, y, _, _ = true_box(0)
    before = console.picture()
    corners = [(x, y), (x + SIDE, y), (x + SIDE, y + SIDE)]
    for corner in [*corners, corners[0]]:
        console.page.mouse.click(*console.on_screen(*corner))
    expect(console.targets).to_have_count(1)
    console.step()
    after = console.picture()

    def change_at(across, down):
        row, column = (round(value * after.shape[1] / 320) for value in (y + down * SIDE, x + across * SIDE))
        return abs(after[row, column].astype(int) - before[row, column]).max()

    [target] = unpack(sent[0])[0].targets
    assert np.allclose(target.polygon, corners, atol=1)
    assert change_at(0.75, 0.25) > 15 > change_at(-1, 2)


def test_rotation_points_and_masks_are_drawn_where_they_belong(console):
    def drawn(**extras):
        target = {"id": "", "status": "tracking", "confidence": 1, "box": box(30, 45, 40, 10)}
        script = """async (target) => {
            const { drawTarget } = await import("/console/view/overlay.js");
            const canvas = Object.assign(document.createElement("canvas"), { width: 200, height: 200 });
            canvas.getContext("2d").fillRect(0, 0, 200, 200);
            drawTarget(canvas.getContext("2d"), { scale: 2, width: 200, height: 200 }, target);
            return canvas.toDataURL();
        }"""
        return decode(console.page.evaluate(script, target | extras))

    turned = painted_with(drawn(angle_deg=45), TRACKING_BGR)
    assert turned[126:131, 126:131].any() and not turned[126:131, 70:75].any()
    assert painted_with(drawn(points=[[10, 80]]), TRACKING_BGR)[160, 20]
    lower_left = drawn(mask={"size": [2, 2], "counts": [1, 1, 2]})
    assert lower_left[180, 20].any() and not lower_left[20, 180].any()


def test_the_keyboard_alone_marks_and_plays(console, clip):
    console.load(clip)
    console.canvas.focus()
    for key in ["Enter", "Escape", "Enter", "ArrowRight", "Shift+ArrowDown", "Enter", ".", "."]:
        console.page.keyboard.press(key)
    expect(console.part("frame")).to_have_text("2")
    console.page.keyboard.press("Space")
    expect(console.part("hint")).to_contain_text("last frame")

    rows = console.download()
    assert len(rows) == 20 and box_of(rows[0]) == [144, 100, 40, 44]


def test_a_finger_marks_on_a_narrow_screen(visit, server, api, clip):
    console = visit(server.url, width=340, has_touch=True, is_mobile=True)
    console.load(clip)
    x, y, width, height = true_box(0)
    screen = console.page.context.new_cdp_session(console.page)
    for kind, points in [("touchStart", [(x, y)]), ("touchMove", [(x + width, y + height)]), ("touchEnd", [])]:
        touches = [dict(zip("xy", console.on_screen(*point), strict=True)) for point in points]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
    expect(console.targets).to_contain_text("tracking")

    assert box_of(console.download()[0]) == pytest.approx(true_box(0), abs=1.5)
    assert console.page.evaluate("document.documentElement.scrollWidth") <= 340

from concurrent.futures import ThreadPoolExecutor

import cv2
import pytest

from tests.support.console import Console, chromium
from tests.support.footage import SIDE, SIZE, moving_patch, texture, write_video
from tests.support.link import Link
from tests.support.plain_client import Api
from tests.support.server import Server


@pytest.fixture(scope="session")
def server():
    with Server() as running:
        yield running


@pytest.fixture
def api(server):
    with Api(server.url) as client:
        yield client
        for session in client.get("/v1/sessions").json()["sessions"]:
            client.delete(f"/v1/sessions/{session['id']}")


@pytest.fixture
def slow_link(server, api):
    # A Link starts an event loop, and Playwright's is running on this thread.
    with ThreadPoolExecutor() as elsewhere, elsewhere.submit(Link, server.url, round_trip_s=0.1).result() as link:
        yield link


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Twenty frames with the patch in view."""
    return write_video(tmp_path_factory.mktemp("console") / "short.mp4", moving_patch(20))


@pytest.fixture(scope="session")
def camera_file(tmp_path_factory):
    """What the fake camera loops: the patch comes and goes, and another stays at (20, 20)."""
    path = tmp_path_factory.mktemp("console") / "camera.y4m"
    seen, hidden = next(moving_patch(1)), next(moving_patch(1, hidden=[0]))
    with path.open("wb") as file:
        file.write(b"YUV4MPEG2 W%d H%d F15:1 Ip A1:1 C420jpeg\n" % SIZE)
        for frame in [seen] * 22 + [hidden] * 12:
            frame[20 : 20 + SIDE, 20 : 20 + SIDE] = texture(3, SIDE, SIDE)
            file.write(b"FRAME\n" + cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420).tobytes())
    return path


# Not for the whole session: Playwright keeps an event loop running, which would break the async tests that follow.
@pytest.fixture(scope="module")
def browser(camera_file):
    with chromium("--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={camera_file}") as running:
        yield running


@pytest.fixture(scope="module")
def window(browser):
    """Shared, because a new window costs more than most tests."""
    context = browser.new_context(viewport={"width": 900, "height": 640})
    context.new_page()
    return context


@pytest.fixture
def visit(browser, window):
    """Opens a URL in a new tab. Any script error or breach of the content policy fails the test."""
    tabs = []

    def open_tab(url, permissions=(), **device):
        context = browser.new_context(**device) if device else window
        context.clear_permissions()
        context.grant_permissions(list(permissions))
        tabs.append(Console(context.new_page()))
        tabs[-1].page.goto(url)
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.close()
    assert [fault for tab in tabs for fault in tab.faults] == []


@pytest.fixture
def console(visit, server, api):
    return visit(server.url)

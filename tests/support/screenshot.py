"""Takes the README's picture of the console: `python -m tests.support.screenshot`, on a quiet machine."""

import io
from pathlib import Path

from PIL import Image

from tests.support.console import Console, chromium
from tests.support.server import Server

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "console.webp"
BOAT = (520, 528, 96, 110)
PAUSE_AT_FRAME = """(frame) => new Promise((resolve) => {
    const counter = document.querySelector("[data-part=frame]");
    new MutationObserver((_, observer) => {
        if (counter.textContent < frame) return;
        observer.disconnect();
        resolve(document.querySelector("[data-part=play]").click());
    }).observe(counter, { childList: true });
})"""


def main():
    with Server() as server, chromium() as browser:
        console = Console(browser.new_page(viewport={"width": 1360, "height": 876}))
        console.size = (1280, 720)
        console.page.goto(server.url)
        console.click("Track the balloon")
        console.click("Pause")
        console.page.get_by_label("Name of the next target").fill("boat")
        console.drag((BOAT[0] + 2.3 * int(console.part("frame").inner_text()), *BOAT[1:]))
        console.click("Play")
        console.page.mouse.move(0, 0)
        console.page.evaluate(PAUSE_AT_FRAME, 290)
        Image.open(io.BytesIO(console.page.screenshot())).save(PICTURE, quality=92, method=6)


if __name__ == "__main__":
    main()

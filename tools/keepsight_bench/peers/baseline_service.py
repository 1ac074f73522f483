"""What a user would write in place of Keepsight: FastAPI, `cv2.imdecode` and CSRT. `python baseline_service.py PORT`

Its replies have the shape of ours, so that one load generator drives both.
"""

import sys
import time

import cv2
import numpy as np
import uvicorn
from fastapi import FastAPI, WebSocket

app = FastAPI()


@app.get("/readyz")
def ready() -> bool:
    return True


@app.websocket("/stream")
async def stream(socket: WebSocket, x: float, y: float, width: float, height: float) -> None:
    await socket.accept()
    tracker, frame = cv2.TrackerCSRT_create(), 0  # type: ignore[attr-defined]
    found, box = True, [round(value) for value in (x, y, width, height)]
    async for jpeg in socket.iter_bytes():
        received_s = time.process_time()
        pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
        decoded_s = time.process_time()
        if frame:
            found, box = tracker.update(pixels)
        else:
            tracker.init(pixels, box)
        decode_ms, track_ms = 1000 * (decoded_s - received_s), 1000 * (time.process_time() - decoded_s)
        target = {
            "id": "1",
            "status": "tracking" if found else "lost",
            "box": dict(zip(("x", "y", "width", "height"), box, strict=True)) if found else None,
            "confidence": float(found),
        }
        timing = {"queue_ms": 0, "decode_ms": decode_ms, "track_ms": track_ms}
        await socket.send_json({"type": "result", "frame": frame, "targets": [target], "timing": timing})
        frame += 1


if __name__ == "__main__":
    cv2.setNumThreads(1)
    uvicorn.run(app, port=int(sys.argv[1]), log_level="warning", ws_ping_interval=None)

"""The protocol by hand, as a client without the SDK speaks it, and what its answers should be."""

import json
import struct
from functools import cache

import av
import httpx
import msgspec
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from keepsight_cluster.records import SessionRecord, WorkerInfo
from keepsight_tracking import Box, Mark, Scene, catalogue
from keepsight_worker.decoding.pictures import PictureDecoder
from tests.support.footage import SIZE, jpeg, moving_patch, true_box

PATIENCE_S = 120


def box(x, y, width, height):
    return {"x": x, "y": y, "width": width, "height": height}


FIRST_TARGET = {"id": "a", "box": box(*true_box(0))}


def envelope(picture=b"", **header):
    text = json.dumps(header).encode()
    return b"KSF1" + struct.pack("<I", len(text)) + text + picture


@cache
def clip(count=300):
    """JPEGs of a moving patch that is away for a while, so that a replay covers loss and search too."""
    return [jpeg(frame) for frame in moving_patch(count, hidden=range(100, 120))]


def numbered(pictures, start=0):
    return [envelope(picture, frame=index) for index, picture in enumerate(pictures, start)]


def video_messages(count, codec="h264"):
    """Packets in decoding order, with B-frames and open groups, and each picture's index as its timestamp."""
    encoder = av.CodecContext.create({"h264": "libx264", "h265": "libx265"}[codec], "w")
    (encoder.width, encoder.height), encoder.pix_fmt, encoder.framerate = SIZE, "yuv420p", 25
    tuning = "keyint=12:bframes=2:b-adapt=0:open-gop=1:repeat-headers=1"
    encoder.options = {"x264-params": tuning} if codec == "h264" else {"x265-params": f"{tuning}:log-level=none"}
    packets = []
    for index, pixels in enumerate(moving_patch(count)):
        frame = av.VideoFrame.from_ndarray(pixels, format="bgr24")
        frame.pts = index
        packets += encoder.encode(frame)
    packets += encoder.encode()
    return [
        envelope(bytes(packet), frame=index, format=codec, timestamp=packet.pts, flush=index == count - 1)
        for index, packet in enumerate(packets)
    ]


def in_process(pictures, first_box=FIRST_TARGET["box"]):
    """The statuses and boxes that the library gives on the same files."""
    scene, decoder, marks = Scene(), PictureDecoder(), {"a": Mark(Box(*map(float, first_box.values())))}
    results = [scene.step(decoder.decode(p), {} if index else marks)["a"] for index, p in enumerate(pictures)]
    return [(result.status, result.box and box(*result.box)) for result in results]


def track_of(replies):
    return [(reply["targets"][0]["status"], reply["targets"][0]["box"]) for reply in replies]


def kinds(replies):
    return [(reply["frame"], reply.get("code", reply["type"])) for reply in replies]


def near(found, expected, tolerance_px=6):
    return found is not None and list(found.values()) == pytest.approx(expected, abs=tolerance_px)


def record(**changes):
    terms = {"id": "s1", "owner": "o", "token_digest": "t", "viewer_digest": "v", "name": None, "options": {}}
    terms |= {"tracker": catalogue.DEFAULT, "mode": "every_frame", "ttl_s": 60.0, "decode_reduction": 1}
    terms |= {"max_pixels": 10**7, "max_targets": 4, "created_at": 0.0, "worker": "w1"}
    return msgspec.convert(terms | changes, SessionRecord)


def worker_info(**changes):
    terms = {"id": "w1", "host": "127.0.0.1", "port": 1, "ticket": "t", "pid": 1, "started_at": 1.0}
    return WorkerInfo(**terms | {"max_sessions": 9, "cost_ms": {"dcf": 1.0}} | changes)


class Socket:
    def __init__(self, url, secret, **options):
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        settings = {"proxy": None, "open_timeout": PATIENCE_S, "close_timeout": 1, "max_queue": None}
        self.raw = connect(url, additional_headers=headers, **settings | options).__enter__()
        self.send = self.raw.send
        self.ready = self.receive()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.raw.close()

    def receive(self):
        return json.loads(self.raw.recv(PATIENCE_S))

    def ask(self, message):
        self.send(message)
        return self.receive()

    def run(self, messages, at=None, in_flight=8):
        """Every reply. `at` maps a message's index to something to do just before sending it."""
        replies = []
        for index, message in enumerate(messages):
            if at and index in at:
                at[index]()
            self.send(message)
            if index >= in_flight:
                replies.append(self.receive())
        return replies + [self.receive() for _ in range(len(messages) - len(replies))]

    def closure(self):
        """The close code and reason, once the server has closed the socket."""
        with pytest.raises(ConnectionClosed) as closed:
            while True:
                self.receive()
        return closed.value.rcvd and (closed.value.rcvd.code, closed.value.rcvd.reason)


class Poster:
    """Frames by plain HTTP, in the manner of a `Socket`. A problem is returned in the form of an error reply."""

    def __init__(self, api, session):
        self._api, self._path = api, f"{session['path']}/frames"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def ask(self, message):
        response = self._api.post(self._path, content=message)
        reply = response.json()
        return reply if response.is_success else {"frame": None, **reply, "type": "error", "message": reply["detail"]}

    def run(self, messages):
        return [self.ask(message) for message in messages]


class Api(httpx.Client):
    def __init__(self, url, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=PATIENCE_S, trust_env=False, verify=False)
        self.ws_url = url.replace("http", "ws", 1)

    def create(self, **body):
        """A session that tracks the patch, unless told otherwise, with its own `path`."""
        response = self.post("/v1/sessions", json={"targets": [FIRST_TARGET], **body})
        assert response.status_code == 201, response.text
        return response.json() | {"path": response.headers["Location"]}

    def delete_all(self):
        for listed in self.get("/v1/sessions?limit=1000").json()["sessions"]:
            self.delete(f"/v1/sessions/{listed['id']}")

    def connect(self, session, query="", **options):
        return Socket(self.ws_url + session["stream_url"] + query, session["token"], **options)

    def poster(self, session):
        return Poster(self, session)

    def watch(self, session):
        return Socket(self.ws_url + session["results_url"], session["viewer_token"])


def handshake_refusal(url, secret=None, **options):
    with pytest.raises(InvalidStatus) as refused:
        Socket(url, secret, **options)
    return refused.value.response.status_code, json.loads(refused.value.response.body)["code"]


def refusal(response):
    assert response.headers["content-type"] == "application/problem+json"
    return response.status_code, response.json()["code"]

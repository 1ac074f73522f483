const [form, output, canvas] = ["form", "output", "canvas"].map((tag) => document.querySelector(tag));
let corner = null; // Where a drag began. The picture stands still meanwhile.
let box = null; // A finished drag, to go with the picture that it was drawn on.

const pointOf = (event) => [event.offsetX, event.offsetY].map((value) => (value * canvas.width) / canvas.clientWidth);
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  corner = pointOf(event);
};
canvas.onpointerup = (event) => {
  const [[x0, y0], [x1, y1]] = [corner, pointOf(event)];
  box = { x: Math.min(x0, x1), y: Math.min(y0, y1), width: Math.abs(x1 - x0), height: Math.abs(y1 - y0) };
  corner = null;
};

function envelope(header, jpeg) {
  const json = new TextEncoder().encode(JSON.stringify(header));
  return new Blob(["KSF1", Uint32Array.of(json.length), json, jpeg]);
}

async function openStream(server, key) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  // The session ends by itself five seconds after this page has gone.
  const response = await fetch(new URL("/v1/sessions", server), { method: "POST", headers, body: '{"ttl_s": 5}' });
  const session = await response.json();
  if (!response.ok) throw new Error(session.detail);
  const url = new URL(session.stream_url, server).href.replace(/^http/, "ws");
  return new WebSocket(url, ["keepsight.v1", `bearer.${session.token}`]);
}

async function track(server, key) {
  const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
  video.srcObject = await navigator.mediaDevices.getUserMedia({ video: true });
  await video.play();
  const picture = new OffscreenCanvas((canvas.width = video.videoWidth), (canvas.height = video.videoHeight));
  const context = Object.assign(canvas.getContext("2d"), { lineWidth: 3, strokeStyle: "lime" });
  const socket = await openStream(server, key);
  socket.onclose = () => (output.value = "The stream closed. Reload the page.");

  // Each message, `ready` included, is answered with one frame, so a reply always belongs to `picture`.
  socket.onmessage = async ({ data }) => {
    const reply = JSON.parse(data);
    const [target] = reply.targets ?? [];
    output.value = reply.message ?? target?.status ?? "Drag a box around anything.";
    context.drawImage(picture, 0, 0);
    if (target?.box) context.strokeRect(target.box.x, target.box.y, target.box.width, target.box.height);

    await new Promise((resolve) => video.requestVideoFrameCallback(resolve));
    if (!corner && !box) picture.getContext("2d").drawImage(video, 0, 0);
    const header = { timestamp: performance.now() / 1000, targets: box ? [{ id: "thing", box }] : [] };
    box = null;
    socket.send(envelope(header, await picture.convertToBlob({ type: "image/jpeg", quality: 0.85 })));
  };
  form.hidden = true;
}

form.onsubmit = () => track(form.server.value, form.key.value).catch((error) => (output.value = error.message));

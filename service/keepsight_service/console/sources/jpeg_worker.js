/** Turns bitmaps into JPEG bytes, in order. On the page's own thread the browser would encode only when idle. */

const QUALITY = 0.88;
const canvas = new OffscreenCanvas(1, 1);
let queue = Promise.resolve();

async function encode(bitmap) {
  Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  bitmap.close();
  const blob = await canvas.convertToBlob({ type: "image/jpeg", quality: QUALITY });
  const bytes = new Uint8Array(await blob.arrayBuffer());
  postMessage(bytes, [bytes.buffer]);
}

onmessage = ({ data }) => {
  queue = queue.then(() => encode(data)).catch((error) => postMessage(error.message));
};

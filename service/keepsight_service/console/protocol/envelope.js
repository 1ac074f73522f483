/** A stream message: `KSF1`, a little-endian uint32 length, that many bytes of JSON, then the picture. */

const encoder = new TextEncoder();
const JSON_START = 8;

export function pack(header, picture) {
  const json = encoder.encode(JSON.stringify(header));
  const message = new Uint8Array(JSON_START + json.length + picture.length);
  encoder.encodeInto("KSF1", message);
  new DataView(message.buffer).setUint32(4, json.length, true);
  message.set(json, JSON_START);
  message.set(picture, JSON_START + json.length);
  return message;
}

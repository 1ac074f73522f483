/** The banner that explains the latest error. */

import { explain } from "../protocol/errors.js";
import { byId, partsOf } from "./dom.js";

const banner = byId("notice");
const parts = partsOf(banner);
parts.dismiss.onclick = clearNotice;

export function showError(error) {
  if (error.code === "closed") return;
  const { title, detail, advice } = explain(error);
  parts.title.textContent = title;
  parts.text.textContent = `${detail} ${advice}`.trim();
  parts.code.textContent = typeof error.code === "string" ? error.code : error.name;
  banner.hidden = false;
}

export function clearNotice() {
  banner.hidden = true;
}

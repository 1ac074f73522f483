/** The dialog that asks for an API key. */

import { byId, partsOf } from "./dom.js";

const dialog = byId("key-prompt");
const { form, input, refused, cancel } = partsOf(dialog);
let answer = null;

cancel.onclick = () => dialog.close();
form.onsubmit = (event) => {
  event.preventDefault();
  dialog.close("given");
};

/** Resolves to the key, or to null if the user declines. Callers that overlap share one question. */
export function askForKey(wasRefused) {
  answer ??= new Promise((resolve) => {
    refused.hidden = !wasRefused;
    dialog.returnValue = "";
    dialog.onclose = () => {
      resolve(dialog.returnValue ? input.value.trim() : null);
      input.value = "";
      answer = null;
    };
    dialog.showModal();
  });
  return answer;
}

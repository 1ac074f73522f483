/** The choice of the demo scene, a webcam or a video file, which may also be dropped on the page. */

import { listCameras, openCamera } from "../sources/camera.js";
import { Demo } from "../sources/demo.js";
import { VideoFile } from "../sources/file.js";
import { byId, markPressed, partsOf } from "../view/dom.js";

export const openDemo = () => new Demo();

export class SourcePicker {
  #parts = partsOf(byId("sources"));

  /** `onPick(open)` gets a function that opens the source from its start, as often as it is called. */
  constructor(onPick) {
    const { demo, camera, file, chooser, devices } = this.#parts;
    const pickFile = ([chosen]) => chosen && onPick(() => new VideoFile(chosen));
    demo.onclick = () => onPick(openDemo);
    camera.onclick = () => onPick(() => openCamera());
    devices.onchange = ({ target: { value } }) => onPick(() => openCamera(value));
    file.onclick = () => chooser.click();
    chooser.onchange = () => {
      pickFile(chooser.files);
      chooser.value = "";
    };
    byId("track").ondragover = (event) => event.preventDefault();
    byId("track").ondrop = (event) => {
      event.preventDefault();
      pickFile(event.dataTransfer.files);
    };
  }

  async show(source) {
    const { demo, camera, file, devices } = this.#parts;
    markPressed([demo, camera, file], (button) => button.dataset.part === source.kind);
    const cameras = source.kind === "camera" ? await listCameras() : [];
    devices.replaceChildren(...cameras.map(({ label, deviceId }) => new Option(label, deviceId)));
    devices.value = source.deviceId;
    devices.hidden = cameras.length < 2;
  }
}

/** The demo's backdrop: a mountain lake at dusk. */

export const SIZE = { width: 1280, height: 720 };
const SHORE_Y = 540;
const SUN = { x: 380, y: 392 };
const SKY = ["#141b45", "#33306f", "#7a4a8c", "#d9708a", "#ffb27d", "#ffe0a3"];
const RIDGES = [
  { baseY: 450, heightPx: 170, colours: ["#a2679b", "#eda08f"] },
  { baseY: 490, heightPx: 150, colours: ["#6b4a88", "#b9738f"] },
  { baseY: 528, heightPx: 110, colours: ["#3a326c", "#75508a"] },
];

export function paintLandscape(context) {
  let seed = 20;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  context.save();
  paintSky(context, random);
  for (const ridge of RIDGES) paintRidge(context, ridge, random);
  paintPines(context, random, { fromX: 0, toX: SIZE.width, footY: () => SHORE_Y + 1, heightPx: 20, colour: "#232252" });
  paintLake(context, random);
  paintBanks(context, random);
  context.restore();
}

function shaded(gradient, colours) {
  colours.forEach((colour, index) => gradient.addColorStop(index / (colours.length - 1), colour));
  return gradient;
}

function fillBand(context, top, bottom, colours) {
  context.fillStyle = shaded(context.createLinearGradient(0, top, 0, bottom), colours);
  context.fillRect(0, top, SIZE.width, bottom - top);
}

function fillOval(context, x, y, radiusX, radiusY, fill) {
  context.fillStyle = fill;
  context.beginPath();
  context.ellipse(x, y, radiusX, radiusY, 0, 0, 2 * Math.PI);
  context.fill();
}

function paintSky(context, random) {
  fillBand(context, 0, SHORE_Y, SKY);
  for (let count = 0; count < 110; count++) {
    const [x, y, radius] = [random() * SIZE.width, random() * 230, 0.5 + random()];
    fillOval(context, x, y, radius, radius, `rgb(255 255 255 / ${0.8 * (1 - y / 230)})`);
  }
  const glow = context.createRadialGradient(SUN.x, SUN.y, 30, SUN.x, SUN.y, 380);
  fillOval(context, SUN.x, SUN.y, 380, 380, shaded(glow, ["#ffe9b8b0", "#ffbe9640", "#ffa09614", "#ffa09600"]));
  fillOval(context, SUN.x, SUN.y, 50, 50, "#fff5d9");
  for (let count = 0; count < 9; count++) {
    const [x, y] = [random() * SIZE.width, 190 + random() * 170];
    for (let wisp = 0; wisp < 5; wisp++) {
      fillOval(context, x + random() * 150, y + random() * 20, 60 + random() * 120, 2 + random() * 5, "#ffcdbe16");
    }
  }
}

/** A skyline by midpoint displacement, lowered into a valley where the sun sets. */
function paintRidge(context, { baseY, heightPx, colours }, random) {
  let heights = Array.from({ length: 9 }, (_, index) => 0.3 + 0.35 * (index % 2) + 0.35 * random());
  for (let roughness = 0.36; heights.length < 200; roughness *= 0.52) {
    const between = (left, right) => (left + right) / 2 + (random() - 0.5) * roughness;
    heights = heights.flatMap((height, index, all) => (index ? [between(all[index - 1], height), height] : [height]));
  }
  context.beginPath();
  context.moveTo(0, SHORE_Y);
  heights.forEach((height, index) => {
    const x = (index / (heights.length - 1)) * SIZE.width;
    context.lineTo(x, baseY - height * heightPx * (1 - 0.72 * Math.exp(-(((x - SUN.x) / 260) ** 2))));
  });
  context.lineTo(SIZE.width, SHORE_Y);
  context.fillStyle = shaded(context.createLinearGradient(0, baseY - heightPx, 0, SHORE_Y), colours);
  context.fill();
}

function paintPines(context, random, { fromX, toX, footY, heightPx, colour }) {
  context.fillStyle = colour;
  for (let x = fromX; x < toX; x += heightPx * (0.12 + 0.2 * random())) {
    const height = heightPx * (0.5 + 0.6 * random());
    context.beginPath();
    for (let tier = 1; tier <= 6; tier++) {
      const [bottom, half] = [footY(x) - height * (1 - tier / 6), height * (0.03 + 0.03 * tier)];
      context.moveTo(x, Math.max(bottom - height / 3, footY(x) - height));
      context.lineTo(x + half, bottom);
      context.lineTo(x - half, bottom);
    }
    context.fill();
  }
}

function paintLake(context, random) {
  const depth = SIZE.height - SHORE_Y;
  const above = new OffscreenCanvas(SIZE.width, SHORE_Y);
  above.getContext("2d").drawImage(context.canvas, 0, 0);
  fillBand(context, SHORE_Y, SIZE.height, [SKY[1], SKY[0]]);
  for (let row = 0; row < depth; row++) {
    const ripple = (random() - 0.5) * (3 + row / 5);
    context.drawImage(above, 0, SHORE_Y - 2 - row * 1.7, SIZE.width, 2, ripple - 20, SHORE_Y + row, SIZE.width + 40, 1);
  }
  fillBand(context, SHORE_Y, SIZE.height, ["#5a2c6640", "#3c245c90", "#151740e0"]);
  for (let count = 0; count < 70; count++) {
    const down = random();
    const x = SUN.x + (random() - 0.5) * (70 + 190 * down);
    fillOval(context, x, SHORE_Y + 14 + down * 150, 6 + 26 * random(), 0.9, `rgb(255 226 176 / ${0.5 - 0.4 * down})`);
  }
}

function paintBanks(context, random) {
  const colour = "#0d1130";
  for (const [centreX, reachPx] of [
    [0, 250],
    [SIZE.width, 300],
  ]) {
    const footY = (x) => SIZE.height + 8 - 70 * Math.sqrt(Math.max(0, 1 - ((x - centreX) / reachPx) ** 2));
    fillOval(context, centreX, SIZE.height, reachPx, 70, colour);
    const spread = 0.8 * reachPx;
    paintPines(context, random, { fromX: centreX - spread, toX: centreX + spread, footY, heightPx: 150, colour });
  }
}

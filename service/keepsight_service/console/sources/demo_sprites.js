/** The things that move in the demo scene. */

export const BALLOON = { width: 120, height: 168 };
export const BOAT = { width: 96, height: 112 };
const GORES = 9;

function fill(context, style, outline) {
  context.fillStyle = style;
  context.fill(new Path2D(outline));
}

/** The envelope's edge from crown to mouth, at `reach` from -1 (left) to 1 (right), as a path going down and back up. */
function seam(reach) {
  const x = (offset) => 60 + offset * reach;
  return {
    down: `M60 1 C${x(36)} 1 ${x(59)} 24 ${x(59)} 56 C${x(59)} 90 ${x(26)} 112 ${x(13)} 134`,
    up: `L${x(13)} 134 C${x(26)} 112 ${x(59)} 90 ${x(59)} 56 C${x(59)} 24 ${x(36)} 1 60 1Z`,
  };
}

export function paintBalloon(context, colours) {
  for (let gore = 0; gore < GORES; gore++) {
    const reach = -Math.cos((Math.PI * gore) / GORES);
    fill(context, colours[gore % colours.length], seam(reach).down + seam(1).up);
  }
  context.globalCompositeOperation = "source-atop";
  fill(context, "#22285c", "M0 72 Q60 92 120 72 V83 Q60 103 0 83Z M0 124 H120 V136 H0Z");
  const light = context.createRadialGradient(38, 44, 6, 54, 56, 86);
  light.addColorStop(0, "#fff3d640");
  light.addColorStop(0.5, "#40205000");
  light.addColorStop(1, "#1a1446b0");
  fill(context, light, "M0 0 H120 V136 H0Z");
  context.globalCompositeOperation = "source-over";
  context.strokeStyle = "#2b1d33";
  context.stroke(new Path2D("M48 134 L52 153 M72 134 L68 153"));
  fill(context, "#ffd36b", "M60 135 Q67 146 60 149 Q53 146 60 135Z");
  fill(context, "#8a5632", "M50 153 H70 L68 167 H52Z");
  fill(context, "#4a2c22", "M49 152 H71 V156 H49Z");
}

export function paintBoat(context) {
  fill(context, "#1a1838", "M47 0 H49.5 V94 H47Z");
  fill(context, "#fff1dc", "M45 4 Q20 44 8 86 H45Z");
  fill(context, "#2fa4a9", "M19 55 H45 V66 H14.6Z");
  fill(context, "#ff9b54", "M51 12 Q84 48 88 86 H51Z");
  fill(context, "#f4e9e1", "M2 92 H95 Q88 106 76 107 H16 Q6 104 2 92Z");
  fill(context, "#b8324b", "M5 99 H91 Q86 106 76 107 H16 Q9 105 5 99Z");
  fill(context, "#0d113070", "M8 107 H86 L78 112 H16Z");
}

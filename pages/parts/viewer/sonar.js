// Sonar: one channel alone, ranges in metres, labelled boxes, and the echogram.

const BOX_COLOUR = "#ffd60a";
const ECHOGRAM_MARGIN = { left: 52, right: 12, top: 16, bottom: 24 };

function channelImage(image, channel) {
  const grey = new ImageData(image.width, image.height), packed = new Uint32Array(grey.data.buffer);
  for (let pixel = 0; pixel < packed.length; pixel++) {
    const value = image.data[4 * pixel + channel];
    packed[pixel] = pack(value, value, value);
  }
  return grey;
}

// A fan's scale has pixel_m; the polar view's rows run from far to near.
function rangeAt(scale, x, y, height) {
  if (!scale.pixel_m) return scale.far_m - ((y + 0.5) / height) * (scale.far_m - scale.near_m);
  return Math.hypot(scale.left_m + x * scale.pixel_m, scale.top_m - y * scale.pixel_m);
}

function roundRanges({ near_m, far_m }, most) {
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50].find((one) => (far_m - near_m) / one <= most) ?? 100;
  const first = Math.ceil(near_m / step);
  return Array.from({ length: Math.floor(far_m / step) - first + 1 }, (_, at) => +((first + at) * step).toFixed(1));
}

function drawSonar(context, { scale, boxes }, [left, top, width, height], zoom) {
  const ratio = devicePixelRatio;
  context.save();
  Object.assign(context, { font: `${11 * ratio}px sans-serif`, textBaseline: "middle", lineJoin: "round" });
  for (const range of scale ? roundRanges(scale, clamp(height / (60 * ratio), 2, 12)) : []) {
    let end = [left + width, top + (height * (scale.far_m - range)) / (scale.far_m - scale.near_m)];
    context.beginPath();
    if (scale.pixel_m) {
      const unit = zoom / scale.pixel_m, half = (scale.half_angle * Math.PI) / 180;
      const [x, y, radius] = [left - scale.left_m * unit, top + scale.top_m * unit, range * unit];
      context.arc(x, y, radius, -Math.PI / 2 - half, -Math.PI / 2 + half);
      end = [x + radius * Math.sin(half), y - radius * Math.cos(half)];
    } else {
      context.moveTo(left, end[1]);
      context.lineTo(...end);
    }
    Object.assign(context, { strokeStyle: "#fff5", lineWidth: ratio }).stroke();
    const at = [Math.min(end[0] + 4 * ratio, context.canvas.width - 34 * ratio), end[1]];
    Object.assign(context, { strokeStyle: "#000", lineWidth: 3 * ratio }).strokeText(`${range} m`, ...at);
    Object.assign(context, { fillStyle: "#fff" }).fillText(`${range} m`, ...at);
  }
  Object.assign(context, { strokeStyle: BOX_COLOUR, lineWidth: 1.5 * ratio });
  for (const [x0, y0, x1, y1] of boxes ?? []) context.strokeRect(left + x0 * zoom, top + y0 * zoom, (x1 - x0) * zoom, (y1 - y0) * zoom);
  context.restore();
}

// Range against time, with a mark under the frames that have a box. A click or a drag moves there.
class Echogram {
  #picture = new Image();

  constructor(canvas, onPick) {
    this.canvas = canvas;
    const pick = (event) => {
      const { left, width } = canvas.getBoundingClientRect();
      const share = (event.clientX - left - ECHOGRAM_MARGIN.left) / (width - ECHOGRAM_MARGIN.left - ECHOGRAM_MARGIN.right);
      onPick(Math.floor(share * this.shown[0].count));
    };
    onDrag(canvas, pick);
    canvas.addEventListener("pointerdown", pick);
    this.#picture.onload = () => this.draw(...this.shown);
  }

  draw(data, current) {
    const { canvas } = this, { sonar, start, count } = data, { left, right, top, bottom } = ECHOGRAM_MARGIN;
    this.shown = [data, current];
    if (this.#picture.src !== sonar.echogram) this.#picture.src = sonar.echogram;
    const width = canvas.clientWidth - left - right, height = canvas.clientHeight - top - bottom;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const context = canvas.getContext("2d"), style = getComputedStyle(canvas);
    context.scale(devicePixelRatio, devicePixelRatio);
    if (this.#picture.complete) context.drawImage(this.#picture, left, top, width, height);
    const xOf = (index) => left + (index / count) * width, { near_m, far_m } = sonar.scale;
    Object.assign(context, { font: `11px ${style.fontFamily}`, fillStyle: style.color, textBaseline: "middle" });
    context.fillText(`Echogram: bright where something passes${sonar.boxes ? " · yellow: frames with a labelled fish" : ""} · click to go there`, left, 7);
    context.textAlign = "right";
    for (const range of roundRanges(sonar.scale, 4)) context.fillText(`${range} m`, left - 8, top + (height * (far_m - range)) / (far_m - near_m));
    context.textAlign = "center";
    for (const share of [0, 0.25, 0.5, 0.75, 1]) {
      const index = Math.round(share * (count - 1));
      context.fillText(start + index, xOf(index + 0.5), top + height + 17);
    }
    context.fillStyle = "#e0b400";
    sonar.boxes?.forEach((boxes, index) => boxes?.length && context.fillRect(xOf(index), top + height + 2, Math.ceil(width / count), 4));
    context.fillStyle = "#3bd0ff";
    context.fillRect(xOf(current + 0.5) - 1, top, 2, height);
  }
}

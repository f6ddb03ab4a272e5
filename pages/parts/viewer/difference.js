// Difference maps: a number for each pixel, and its colour at a given gain.

// Weights of R, G and B, and an offset. Luma and chroma are BT.601's, at full range.
const CHANNELS = {
  rgb: [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]],
  red: [[1, 0, 0, 0]],
  green: [[0, 1, 0, 0]],
  blue: [[0, 0, 1, 0]],
  luma: [[0.299, 0.587, 0.114, 0]],
  chroma: [[-0.168736, -0.331264, 0.5, 128], [0.5, -0.418688, -0.081312, 128]],
};
const HEAT = ramp([[0, 0, 0], [85, 15, 110], [190, 55, 85], [250, 140, 10], [252, 255, 165]]);
const SIGNED = ramp([[150, 220, 255], [30, 100, 220], [0, 0, 0], [215, 70, 20], [255, 220, 140]]);

function ramp(stops) {
  return Uint32Array.from({ length: 257 }, (_, step) => {
    const place = (step / 256) * (stops.length - 1);
    const below = Math.min(Math.floor(place), stops.length - 2);
    const mix = (part) => stops[below][part] + (place - below) * (stops[below + 1][part] - stops[below][part]);
    return pack(...[0, 1, 2].map((part) => Math.round(mix(part))));
  });
}

// Decoded minus original in the channel that differs most, or SSIM averaged over the channels.
function differenceField(original, decoded, kind, channel) {
  const field = new Float32Array(original.width * original.height);
  if (original.depth) return field.map((_, pixel) => decoded.depth[pixel] - original.depth[pixel]);
  const [a, b] = [original.data, decoded.data];
  for (const weights of CHANNELS[channel]) {
    if (kind === "ssim") {
      addSsim(field, plane(original, weights), plane(decoded, weights), original.width, 1 / CHANNELS[channel].length);
      continue;
    }
    const [red, green, blue] = weights;
    for (let pixel = 0, at = 0; pixel < field.length; pixel++, at += 4) {
      const gap = red * (b[at] - a[at]) + green * (b[at + 1] - a[at + 1]) + blue * (b[at + 2] - a[at + 2]);
      if (Math.abs(gap) > Math.abs(field[pixel])) field[pixel] = gap;
    }
  }
  return field;
}

function plane({ data }, [red, green, blue, offset]) {
  const values = new Float32Array(data.length / 4);
  for (let pixel = 0, at = 0; pixel < values.length; pixel++, at += 4) {
    values[pixel] = red * data[at] + green * data[at + 1] + blue * data[at + 2] + offset;
  }
  return values;
}

// scikit-image's default: a 7×7 box with mirrored edges, by running sums down and across.
function addSsim(field, x, y, width, weight) {
  const height = x.length / width;
  const mirror = (at, size) => clamp(at < 0 ? -at - 1 : at >= size ? 2 * size - at - 1 : at, 0, size - 1);
  const columns = new Float64Array(4 * width);
  const across = Int32Array.from({ length: width + 7 }, (_, at) => 4 * mirror(at - 3, width));
  const addRow = (row, sign) => {
    for (let at = mirror(row, height) * width, to = 0; to < columns.length; at++, to += 4) {
      const p = x[at], q = y[at];
      columns[to] += sign * p;
      columns[to + 1] += sign * q;
      columns[to + 2] += sign * (p * p + q * q);
      columns[to + 3] += sign * p * q;
    }
  };
  const c1 = (0.01 * 255 * 49) ** 2, c2 = (0.03 * 255) ** 2 * 49 * 48;
  for (let row = -3; row < 3; row++) addRow(row, 1);
  for (let row = 0; row < height; row++) {
    addRow(row + 3, 1);
    let sx = 0, sy = 0, squares = 0, cross = 0;
    for (let column = -6; column < width; column++) {
      const entering = across[column + 6];
      sx += columns[entering]; sy += columns[entering + 1];
      squares += columns[entering + 2]; cross += columns[entering + 3];
      if (column < 0) continue;
      const means = sx * sx + sy * sy, product = 2 * sx * sy;
      field[row * width + column] +=
        (weight * (product + c1) * (98 * cross - product + c2)) / ((means + c1) * (49 * squares - means + c2));
      const leaving = across[column];
      sx -= columns[leaving]; sy -= columns[leaving + 1];
      squares -= columns[leaving + 2]; cross -= columns[leaving + 3];
    }
    addRow(row - 3, -1);
  }
}

// The colours of a kind, what their two ends stand for, and a value's step among them.
function colourScale(kind, gain, unit = "levels") {
  const levels = 256 / gain;
  if (kind === "signed") {
    return { colours: SIGNED, low: `−${levels}`, high: `+${levels} ${unit}`, step: (gap) => 128 + (gap * gain) / 2 };
  }
  if (kind === "ssim") {
    return { colours: HEAT, low: "SSIM 1", high: (1 - 4 / gain).toPrecision(2), step: (ssim) => (1 - ssim) * 64 * gain };
  }
  return { colours: HEAT, low: "0", high: `${levels} ${unit}`, step: (gap) => Math.abs(gap) * gain };
}

function colourise(field, width, { colours, step }) {
  const image = new ImageData(width, field.length / width);
  const packed = new Uint32Array(image.data.buffer);
  for (let pixel = 0; pixel < field.length; pixel++) {
    packed[pixel] = colours[clamp(Math.round(step(field[pixel])), 0, 256)];
  }
  return image;
}

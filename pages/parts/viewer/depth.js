// Depth maps: 16-bit values, shown as colours between the originals' nearest and farthest reading.

const DEPTH = ramp([[253, 231, 37], [94, 201, 98], [33, 145, 140], [59, 82, 139], [68, 1, 84]]);

function depthScale([near, far]) {
  return { colours: DEPTH, low: `near ${near}`, high: `far ${far}; black is no reading`, step: (depth) => (256 * (depth - near)) / Math.max(far - near, 1) };
}

// The picture, with the values themselves kept as `depth`.
function depthFrame(depth, width, range) {
  const frame = colourise(depth, width, depthScale(range)), packed = new Uint32Array(frame.data.buffer);
  for (let pixel = 0; pixel < depth.length; pixel++) if (!depth[pixel]) packed[pixel] = pack(0, 0, 0);
  return Object.assign(frame, { depth, range });
}

// The view's state, and its place in the page's address.

const oneOf = (...choices) => (text) => (choices.includes(text) ? text : undefined);
const between = (low, high) => (text) => (text !== "" && +text >= low && +text <= high ? +text : undefined);

// Each field's default, and how to read it back. `frame` counts as in the whole source.
const VIEW_FIELDS = {
  frame: [null, between(0, 1e9)],
  mode: ["side", oneOf("side", "wipe", "flicker", "difference")],
  kind: ["absolute", oneOf("absolute", "signed", "ssim")],
  channel: ["rgb", oneOf(...Object.keys(CHANNELS))],
  gain: [8, (text) => ([1, 2, 4, 8, 16, 32, 64].includes(+text) ? +text : undefined)],
  skeletons: ["on", oneOf("on", "off")],
  marks: ["on", oneOf("on", "off")],
  wipe: [0.5, between(0, 1)],
  zoom: [null, between(1 / 32, MAX_ZOOM)],
  x: [null, between(0, 1e6)],
  y: [null, between(0, 1e6)],
};

function viewFrom(query) {
  const given = new URLSearchParams(query);
  return Object.fromEntries(
    Object.entries(VIEW_FIELDS).map(([name, [usual, read]]) => [name, (given.has(name) ? read(given.get(name)) : undefined) ?? usual]),
  );
}

function writeAddress(view) {
  const url = new URL(location.href);
  for (const [name, [usual]] of Object.entries(VIEW_FIELDS)) {
    const value = view[name];
    if (value === usual) url.searchParams.delete(name);
    else url.searchParams.set(name, typeof value === "number" ? +value.toFixed(5) : value);
  }
  history.replaceState(history.state, "", url);
}

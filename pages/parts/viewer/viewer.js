// Ties the controls, the frames, the stage and the timeline together.

const FLICKER_MS = 450;
const WORST_FRAMES = 5;
const LEAST_HEIGHT = 220;
const viewers = new WeakMap();

// Called for each new state of the page. The clean-up runs when the viewer leaves the page, but also
// as soon as a call has been overtaken by the next. So it only pauses, and only for the newest call:
// a second viewer on the same elements would share them with the listeners of the first.
export default function ({ parentElement, data }) {
  const root = parentElement.querySelector(".viewer");
  if (!viewers.has(root)) viewers.set(root, new Viewer(root, data.layout));
  const viewer = viewers.get(root), call = (viewer.newestCall = {});
  viewer.start();
  viewer.setData(data);
  return () => viewer.newestCall === call && viewer.stop();
}

class Viewer {
  #store = new FrameStore();
  #people = new PeopleStore();
  #running = null; // an AbortController, which ends the listeners outside the viewer
  #keys = {};
  #loaded = null; // { index, images, fields, posed } of the frame on screen
  #loading = false;
  #playing = false;
  #direction = 1;
  #showsOriginal = false;
  #hover = null;
  #changesSeen = 0;
  #restored = null; // the view that Back led to, for the frames that the page is about to send

  constructor(root, layout) {
    Object.assign(this, { root, layout, view: viewFrom(layout === "compare" ? location.search : "") });
    root.classList.add(layout);
    for (const swatch of root.querySelectorAll("#legend b")) swatch.style.color = BOX_STYLES[swatch.dataset.kind].colour;
    this.stage = new Stage(this.$("stage"), this.view, {
      isPanel: layout === "panel",
      onView: () => this.#refreshControls(),
      onHover: (pixel) => this.#readOut((this.#hover = pixel)),
    });
    this.timeline = new Timeline(this.$("timeline"), (index) => this.#goTo(index));
    this.echogram = new Echogram(this.$("echogram"), (index) => this.#goTo(index));
    this.#bindControls();
    this.resizes = new ResizeObserver(() => requestAnimationFrame(() => this.#render()));
  }

  $(id) {
    return this.root.querySelector(`#${id}`);
  }

  get index() {
    return this.view.frame - this.data.start;
  }

  start() {
    if (this.#running) return;
    const { signal } = (this.#running = new AbortController());
    this.resizes.observe(this.root);
    this.flicker = setInterval(() => {
      this.#showsOriginal = !this.#showsOriginal;
      if (this.view.mode === "flicker") this.#render();
    }, FLICKER_MS);
    addEventListener("resize", () => this.#render(), { signal });
    if (this.layout === "panel") return;
    // A line that appears above the viewer leaves it less room.
    if (this.layout !== "compare") this.resizes.observe(document.querySelector(".stMainBlockContainer"));
    if (this.layout === "compare") {
      addEventListener("popstate", () => this.#restore(), { signal });
      addEventListener("pointerdown", () => (this.#restored = null), { signal });
    }
    // A chart of the clip, which follows "clip-frame", leads to the frame that is clicked in it.
    if (this.layout === "clip") addEventListener("clip-seek", ({ detail }) => this.#goTo(detail - this.data.start), { signal });
    document.addEventListener("keydown", (event) => this.#pressKey(event), { signal });
  }

  stop() {
    this.#playing = false;
    this.#running?.abort();
    this.#running = null;
    this.resizes.disconnect();
    clearInterval(this.flicker);
    clearTimeout(this.addressTimer);
  }

  setData(data) {
    const identity = [...data.panes.map((pane) => pane.address), data.people?.address].join();
    if (this.data && this.data.panes[0].address !== data.panes[0].address) {
      Object.assign(this.view, this.#restored ?? { frame: null, zoom: null, x: null, y: null });
    }
    const scored = data.panes.filter((pane) => pane.scored), answers = Object.values(scored[0]?.scored ?? {});
    const drawn = answers.some(hasBoxes) ? "Boxes" : answers.some(hasClasses) ? "Classes"
      : this.layout === "compare" && answers.some((answer) => answer.reference.length) ? "Skeletons" : null;
    // A panel opens on the difference, unless there are answers to set side by side.
    if (this.layout === "panel" && (!this.data || drawn !== this.drawn)) this.view.mode = drawn ? "side" : "difference";
    Object.assign(this, { data, identity, drawn, curves: data.panes.filter((pane) => pane.psnr) });
    // Two encodings of one codec would share a colour.
    this.curves.forEach((curve, number) => {
      if (this.curves.slice(0, number).some((other) => other.colour === curve.colour)) curve.colour = ["", "#d6569b", "#17a8c4"][number];
    });
    const least = (index) => Math.min(...this.curves.map((curve) => curve.psnr[index]));
    const worst = this.curves.length ? [...Array(data.count).keys()].sort((a, b) => least(a) - least(b)).slice(0, WORST_FRAMES) : [];
    this.#offerFrames("worst-frames", worst, (index) => `${least(index).toFixed(2)} dB`);
    const costliest = (index) => scored.map((pane) => pane.scored[index]).reduce((a, b) => (b.cost > a.cost ? b : a));
    const changed = [...new Set(scored.flatMap((pane) => pane.changed))].sort((a, b) => costliest(b).cost - costliest(a).cost);
    const shown = (changed.length ? changed : answers.map((answer) => answer.frame)).slice(0, WORST_FRAMES);
    this.#offerFrames("changed-frames", shown, (index) => costliest(index).caption);
    this.$("changed-title").textContent = changed.length ? "Model changed its mind" : "Scored frames";
    this.$("changed").hidden = !scored.length;
    Object.assign(this.$("skeletons"), { hidden: !drawn && !data.people?.skeleton, textContent: drawn ?? "Skeletons" });
    for (const kind of ["Skeletons", "Boxes"]) this.root.querySelector(`.of-${kind.toLowerCase()}`).hidden = drawn !== kind;
    this.$("marks").hidden = !data.sonar || this.layout === "panel";
    this.$("echogram").hidden = !data.sonar?.echogram;
    for (const [number, name] of ["Red", "Green", "Blue"].entries()) {
      this.root.querySelector(`option[value="${name.toLowerCase()}"]`).textContent = data.sonar?.channels?.[number] ?? name;
    }
    this.$("worst").hidden = this.$("timeline").hidden = !worst.length || this.layout === "panel";
    Object.assign(this.$("slider"), { min: data.start, max: data.start + data.count - 1 });
    const frame = data.frame ?? this.view.frame ?? data.start + (shown[0] ?? worst[0] ?? 0);
    this.#goTo(frame - data.start);
  }

  #restore() {
    Object.assign(this.view, (this.#restored = viewFrom(location.search)));
    this.setData(this.data);
  }

  #nearestScored() {
    const indices = Object.keys(this.data.panes.find((pane) => pane.scored).scored).map(Number);
    return indices.reduce((a, b) => (Math.abs(b - this.index) < Math.abs(a - this.index) ? b : a));
  }

  // The encodings' answers on the frame that is asked for.
  #answers() {
    return this.data.panes.flatMap((pane) => pane.scored?.[this.index] ?? []);
  }

  #zoomToChange() {
    const boxes = this.#answers().flatMap(changedBoxes);
    this.stage.zoomToBox(boxes[this.#changesSeen++ % boxes.length]);
  }

  #offerFrames(id, indices, titleOf) {
    this.$(id).replaceChildren();
    for (const index of indices) {
      const button = element("button", "", this.$(id));
      Object.assign(button, { textContent: this.data.start + index, title: titleOf(index), onclick: () => this.#goTo(index) });
    }
  }

  #bindControls() {
    const set = (changes) => {
      Object.assign(this.view, changes);
      this.#render();
    };
    for (const button of this.$("modes").children) button.onclick = () => set({ mode: button.dataset.mode });
    for (const name of ["kind", "channel"]) this.$(name).onchange = (event) => set({ [name]: event.target.value });
    this.$("gain").oninput = (event) => set({ gain: 2 ** event.target.value });
    this.$("slider").oninput = (event) => this.#goTo(event.target.value - this.data.start);
    const actions = {
      "zoom-in": () => this.stage.zoomStep(1),
      "zoom-out": () => this.stage.zoomStep(-1),
      actual: () => this.stage.zoomTo(1),
      fit: () => this.stage.fit(),
      skeletons: () => set({ skeletons: this.view.skeletons === "on" ? "off" : "on" }),
      marks: () => set({ marks: this.view.marks === "on" ? "off" : "on" }),
      nearest: () => this.#goTo(this.#nearestScored()),
      "to-change": () => this.#zoomToChange(),
      save: () => this.#save(),
      previous: () => this.#goTo(this.index - 1),
      next: () => this.#goTo(this.index + 1),
      play: () => this.#togglePlay(),
    };
    for (const [id, action] of Object.entries(actions)) this.$(id).onclick = action;
    this.#keys = { ArrowLeft: actions.previous, ArrowRight: actions.next, " ": actions.play };
  }

  #pressKey(event) {
    const action = this.#keys[event.key];
    const busy = event.key === " " ? "input, textarea, select, button, a, summary" : "input, textarea, select";
    if (!action || event.altKey || event.ctrlKey || event.metaKey || event.composedPath()[0].matches(busy)) return;
    event.preventDefault();
    action();
  }

  #goTo(wanted) {
    const index = clamp(Math.round(wanted), 0, this.data.count - 1);
    this.#direction = index < this.index ? -1 : 1;
    this.view.frame = this.data.start + index;
    this.#refreshControls();
    return this.#load();
  }

  // One frame at a time: while it loads, further moves only change which comes next.
  async #load() {
    if (this.#loading) return;
    this.#loading = true;
    const fetchAll = (index) => Promise.all(this.data.panes.map((pane) => this.#store.get(pane.address, index)));
    const fetchPeople = (index) => this.data.people && this.#people.get(this.data.people, index);
    for (let tried = null; tried !== `${this.identity} ${this.index}`; ) {
      const { identity, index, data } = this;
      tried = `${identity} ${index}`;
      try {
        const [images, posed] = await Promise.all([fetchAll(index), fetchPeople(index)]);
        this.#loaded = { index, data, images, posed, fields: new Map() };
        if (posed) Object.assign(window, { clipSeconds: posed.seconds }).dispatchEvent(new Event("clip-frame"));
        this.$("problem").textContent = "";
      } catch (error) {
        this.#loaded = null;
        this.#playing = false;
        this.$("problem").textContent = `Frame ${data.start + index} cannot be shown. ${error.message}`;
      }
      this.#render();
    }
    this.#loading = false;
    const ahead = this.index + this.#direction;
    if (this.layout !== "panel" && ahead >= 0 && ahead < this.data.count) Promise.all([fetchAll(ahead), fetchPeople(ahead)]).catch(() => {});
  }

  async #togglePlay() {
    const turn = (this.#playing = !this.#playing && {});
    this.#refreshControls();
    while (turn && this.#playing === turn) {
      const tick = new Promise((resolve) => setTimeout(resolve, 1000 / this.data.fps));
      await Promise.all([this.#goTo((this.index + 1) % this.data.count), tick]);
    }
  }

  #field(number) {
    const { images, fields } = this.#loaded, { kind, channel } = this.view;
    const key = [number, kind === "ssim", channel].join();
    if (!fields.has(key)) fields.set(key, differenceField(images[0], images[number], kind, channel));
    return fields.get(key);
  }

  #render() {
    if (!this.data || !this.#running) return;
    this.$("stage").style.visibility = this.#loaded ? "" : "hidden";
    if (this.#loaded) {
      if (this.#loaded.images[0].depth && this.view.kind === "ssim") this.view.kind = "absolute";
      this.#refreshControls(); // the picture gets the height that they leave
      this.stage.show(this.#sides(), this.#room());
      this.root.dataset.frame = this.#loaded.data.start + this.#loaded.index;
    }
    this.#refreshControls();
    this.#readOut(this.#hover);
  }

  // The height that the page gives the pictures, or else what keeps all controls in the window.
  #room() {
    if (this.$("room").offsetHeight) return this.$("room").offsetHeight;
    const scrolled = document.querySelector("[data-testid=stMain]")?.scrollTop ?? 0;
    const controls = this.root.offsetHeight - this.$("stage").offsetHeight;
    return Math.max(LEAST_HEIGHT, Math.floor(innerHeight - this.root.getBoundingClientRect().top - scrolled - controls - 12));
  }

  #sides() {
    const { images, index, data, fields, posed } = this.#loaded, { mode, kind, gain } = this.view;
    const isDrawn = this.view.skeletons === "on" && this.drawn;
    const answers = data.panes.flatMap((pane) => pane.scored?.[index] ?? []);
    const [original, ...others] = data.panes.map(({ label, colour, psnr, scored, channel }, number) => {
      if (channel !== null && !fields.has(channel)) fields.set(channel, channelImage(images[number], channel));
      // The original marks what any of the encodings has lost.
      const lost = answers.flatMap((one) => one.changes.lost ?? []);
      const answer = number ? scored?.[index] : answers[0] && { ...answers[0], changes: { ...answers[0].changes, lost } };
      const isTold = number && answer?.caption && (!["Boxes", "Classes"].includes(this.drawn) || (answers.length > 1 && hasBoxes(answer)));
      const agreement = isTold ? ` · ${answer.caption}` : "";
      return {
        image: fields.get(channel) ?? images[number],
        sonar: this.view.marks === "on" && data.sonar && { scale: data.sonar.scale, boxes: data.sonar.boxes?.[index] },
        colour,
        label: psnr ? `${label} · ${psnr[index].toFixed(1)} dB${agreement}` : label,
        model: isDrawn && answer && { answer, isOriginal: !number, skeleton: data.skeleton },
        tracks: this.view.skeletons === "on" && data.people?.skeleton && { ...posed, skeleton: data.people.skeleton },
      };
    });
    if (mode === "side" || !others.length) return [original, ...others].map((left) => ({ left }));
    if (mode === "wipe") return others.map((right) => ({ left: original, right }));
    if (mode === "flicker") return others.map((other) => ({ left: this.#showsOriginal ? original : other }));
    const maps = others.map((other, place) => ({
      left: { ...other, image: colourise(this.#field(place + 1), other.image.width, colourScale(kind, gain)) },
    }));
    const isWide = this.root.clientWidth / 2 > (0.8 * this.#room() * images[0].width) / images[0].height;
    return this.layout === "panel" && !isWide ? maps : [{ left: original }, ...maps];
  }

  // What the colours on screen stand for.
  #scale() {
    const { mode, kind, gain } = this.view, range = this.#loaded?.images[0].range;
    return range && mode !== "difference" ? depthScale(range) : colourScale(kind, gain, range ? "depth units" : "levels");
  }

  #refreshControls() {
    const { view, data } = this, range = this.#loaded?.images[0].range, scale = this.#scale();
    this.root.classList.toggle("depth", !!range);
    this.root.classList.toggle("map-only", !!range && view.mode !== "difference");
    for (const button of this.$("modes").children) button.ariaPressed = button.dataset.mode === view.mode;
    this.$("skeletons").ariaPressed = view.skeletons === "on";
    const nearest = this.drawn && view.skeletons === "on" ? this.#nearestScored() : null;
    this.$("legend").hidden = nearest !== this.index;
    this.$("unscored").hidden = nearest === null || nearest === this.index;
    const answers = this.#answers(), isCaptioned = answers.length === 1 && this.drawn !== "Skeletons";
    this.$("caption").textContent = isCaptioned ? answers[0].caption : "";
    this.$("to-change").hidden = !answers.some((answer) => changedBoxes(answer).length);
    this.$("marks").ariaPressed = view.marks === "on";
    for (const [id, value] of Object.entries({ kind: view.kind, channel: view.channel, gain: Math.log2(view.gain), slider: view.frame })) {
      this.$(id).value = value;
    }
    const texts = {
      "gain-value": `${view.gain}×`,
      "scale-low": scale.low,
      "scale-high": scale.high,
      zoom: this.#loaded && this.stage.size ? `${Math.round(100 * this.stage.zoom)}%` : "",
      position: `Frame ${view.frame} / ${data.start + data.count - 1}`,
      play: this.#playing ? "Pause" : "Play",
      nearest: `Go to frame ${data.start + nearest}`,
    };
    for (const [id, text] of Object.entries(texts)) this.$(id).textContent = text;
    const bar = this.$("difference-bar"), isOff = view.mode !== "difference" && !range;
    // A panel keeps its height, so that its neighbours stay put.
    if (this.layout === "panel") bar.style.visibility = isOff ? "hidden" : "";
    else bar.hidden = isOff;
    this.$("scale").getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(scale.colours.buffer), 257), 0, 0);
    if (!this.$("timeline").hidden) this.timeline.draw(this.curves, data.start, this.index);
    if (!this.$("echogram").hidden) this.echogram.draw(data, this.index);
    if (this.layout !== "compare") return;
    clearTimeout(this.addressTimer); // browsers limit how often the address may change
    this.addressTimer = setTimeout(() => location.pathname.endsWith("/compare") && writeAddress(view), 150);
  }

  #readOut(pixel) {
    const images = this.#loaded?.images, [x, y] = pixel ?? [-1, -1];
    if (!images || x < 0 || y < 0 || x >= images[0].width || y >= images[0].height) {
      this.$("readout").textContent = `Point for pixel values, ${this.layout === "panel" ? "Ctrl-" : ""}scroll to zoom, drag to pan.`;
      return;
    }
    const at = y * images[0].width + x;
    const { sonar } = this.data, range = sonar?.scale ? ` · ${rangeAt(sonar.scale, x, y, images[0].height).toFixed(2)} m` : "";
    const values = (this.layout === "preview" ? images.slice(0, 1) : images).map((image, number) => {
      const rgb = image.depth?.[at] ?? `(${image.data.subarray(4 * at, 4 * at + 3).join(", ")})`;
      if (!number || this.view.mode !== "difference") return rgb;
      const value = this.#field(number)[at];
      return this.view.kind === "ssim" ? `${rgb} SSIM ${value.toFixed(3)}` : `${rgb} Δ ${+value.toFixed(1)}`;
    });
    this.$("readout").textContent = `x ${x}, y ${y}${range} · ${images[0].depth ? "depth" : "RGB"} ${values[0]}${values.length > 1 ? " → " : ""}${values.slice(1).join(" | ")}`;
  }

  #save() {
    if (!this.#loaded) return;
    const canvas = this.stage.snapshot(26), context = canvas.getContext("2d"), ratio = devicePixelRatio;
    const { mode, kind, channel } = this.view, { frame } = this.root.dataset;
    const scale = this.#scale(), middle = canvas.height - 13 * ratio;
    const about = mode === "difference" ? ` · ${kind}, ${channel}, from ${scale.low} to ${scale.high}`
      : this.#loaded.images[0].depth ? ` · ${scale.low} to ${scale.high}` : "";
    const caption = `Frame ${frame} · ${this.$("zoom").textContent}${about}`;
    context.fillStyle = "#fff";
    context.fillText(caption, 6 * ratio, middle);
    if (about) context.drawImage(this.$("scale"), context.measureText(caption).width + 16 * ratio, middle - 5 * ratio, 160 * ratio, 10 * ratio);
    canvas.toBlob((blob) => {
      const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: `frame-${frame}-${mode}.png` });
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), 60e3);
    });
  }
}

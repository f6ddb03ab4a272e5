// PSNR frame by frame, with the keyframes and the current frame. A click or a drag moves there.

const TIMELINE_MARGIN = { left: 52, right: 12, top: 20, bottom: 18 };

class Timeline {
  constructor(canvas, onPick) {
    this.canvas = canvas;
    const pick = (event) => {
      const { left, width } = canvas.getBoundingClientRect();
      const share = (event.clientX - left - TIMELINE_MARGIN.left) / (width - TIMELINE_MARGIN.left - TIMELINE_MARGIN.right);
      onPick(Math.round(share * (this.count - 1)));
    };
    onDrag(canvas, pick);
    canvas.addEventListener("pointerdown", pick);
  }

  draw(curves, start, current) {
    const { canvas } = this, { clientWidth: width, clientHeight: height } = canvas;
    const { left, right, top, bottom } = TIMELINE_MARGIN;
    this.count = curves[0].psnr.length;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const context = canvas.getContext("2d"), style = getComputedStyle(canvas);
    context.scale(devicePixelRatio, devicePixelRatio);
    const values = curves.flatMap((curve) => curve.psnr);
    const low = Math.floor(values.reduce((a, b) => Math.min(a, b)) - 0.05);
    const high = Math.ceil(values.reduce((a, b) => Math.max(a, b)) + 0.05);
    const xOf = (index) => left + (index / Math.max(this.count - 1, 1)) * (width - left - right);
    const yOf = (value) => top + ((high - value) / (high - low)) * (height - top - bottom);

    context.font = `11px ${style.fontFamily}`;
    context.fillStyle = style.color;
    context.textBaseline = "middle";
    context.fillText("PSNR of each frame (higher is better) · ◆ keyframe", left, 7);
    context.textAlign = "right";
    for (const value of [low, (low + high) / 2, high]) {
      context.fillText(`${value} dB`, left - 8, yOf(value));
      context.globalAlpha = 0.15;
      context.fillRect(left, Math.round(yOf(value)), width - left - right, 1);
      context.globalAlpha = 1;
    }
    context.textAlign = "center";
    for (const index of new Set([0, 0.25, 0.5, 0.75, 1].map((share) => Math.round(share * (this.count - 1))))) {
      context.fillText(start + index, xOf(index), height - 7);
    }
    context.fillRect(Math.round(xOf(current)) - 1, top - 3, 2, height - top - bottom + 6);

    curves.forEach((curve) => {
      context.strokeStyle = context.fillStyle = curve.colour;
      context.lineWidth = 1.3;
      context.beginPath();
      curve.psnr.forEach((value, index) => context.lineTo(xOf(index), yOf(value)));
      context.stroke();
      const size = curve.keyframes.length * 8 > width ? 2 : 4;
      for (const index of curve.keyframes) {
        const [x, y] = [xOf(index), yOf(curve.psnr[index])];
        context.fill(new Path2D(`M${x - size} ${y}l${size} ${-size}l${size} ${size}l${-size} ${size}z`));
      }
    });
  }
}

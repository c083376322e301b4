// A layer's heatmaps and charts, from what pictures.py made of its tensors.

const hex = (rgba) => `#${rgba.toString(16).padStart(8, "0")}`;
// Both grow lighter all the way, so they read without colour.
const VALUE_COLOURS = Bokeh.Palettes.Viridis256.map(hex);
const ERROR_COLOURS = Bokeh.Palettes.Inferno256.map(hex);
const NON_FINITE_COLOUR = "#ff5fd2";

const DIFFERENCE = `${sides.actual} − ${sides.expected}`;

function extent(...arrays) {
  const finite = arrays.flatMap((values) => [...values].filter(Number.isFinite));
  if (!finite.length) return [0, 0];
  return [finite.reduce((a, b) => Math.min(a, b)), finite.reduce((a, b) => Math.max(a, b))];
}

/** One index, or the range of them, as in NumPy, that block `at` of `count` elements covers. */
function span(at, block, count) {
  const [start, stop] = [at * block, Math.min((at + 1) * block, count)];
  return stop - start > 1 ? `${start}:${stop}` : String(start);
}

/** A plane's index in its tensor, with the last of `parts` on the axes that it spans. */
function indexOf(plane, parts = [":", ":"]) {
  const free = parts.slice(2 - plane.index.filter((at) => at === null).length);
  return `[${plane.index.map((at) => at ?? free.shift()).join(", ")}]`;
}

/** Each function below gives `{ node, figure, holder, describe }`, to be placed and then drawn. */
function picture(caption, figure, describe, ...below) {
  const holder = element("div", { role: "img", ariaLabel: caption.textContent });
  const node = element("figure", {}, element("figcaption", {}, caption), holder, below);
  return { node, figure, holder, describe };
}

async function heatmaps(plane) {
  const names = ["expected", "actual", "error"];
  const [expected, actual, error] = await Promise.all(names.map((x) => unpackFloats(plane[x])));
  const [height, width] = plane.size.map((size, axis) => Math.ceil(size / plane.block[axis]));
  const describe = ({ x, y }) => {
    const [line, column] = [Math.floor(y), Math.floor(x)];
    if (line < 0 || line >= height || column < 0 || column >= width) return undefined;
    const parts = [line, column].map((at, axis) => span(at, plane.block[axis], plane.size[axis]));
    const value = (values) => formatted(values[line * width + column], 6);
    const pairs = [
      [sides.expected, value(expected)],
      [sides.actual, value(actual)],
      [DIFFERENCE, value(error)],
    ];
    return [element("b", {}, indexOf(plane, parts)), definitions(pairs)];
  };
  const [limits, sizes] = [extent(expected, actual), error.map(Math.abs)];
  const maps = [
    [sides.expected, sides.expectedFrom, expected, limits, VALUE_COLOURS],
    [sides.actual, sides.actualFrom, actual, limits, VALUE_COLOURS],
    [
      "Difference",
      sizes.some(Boolean) ? "absolute" : "none",
      sizes,
      [0, extent(sizes)[1]],
      ERROR_COLOURS,
    ],
  ];
  return maps.map(([title, remark, values, limits, palette]) => {
    const figure = heatmap(values, height, width, limits, palette);
    const scale = colourScale(values, limits, palette);
    const map = picture(heading(title, remark), figure, describe, scale);
    map.holder.style.aspectRatio = Math.min(Math.max(width / height, 1), 4);
    return map;
  });
}

function heatmap(values, height, width, [low, high], palette) {
  const figure = chart({
    x_range: range(0, width),
    y_range: range(height, 0),
    x_axis_type: null,
    y_axis_type: null,
    min_border: 0,
  });
  const color_mapper = new Bokeh.LinearColorMapper({
    palette,
    low,
    high: high > low ? high : low + (Math.abs(low) || 1),
    nan_color: NON_FINITE_COLOUR,
  });
  const cells = Array.from(values, (value) => (Number.isFinite(value) ? value : NaN));
  const image = Bokeh.require("core/util/ndarray").ndarray(cells, {
    dtype: "float32",
    shape: [height, width],
  });
  figure.image({ image: [image], x: 0, y: 0, dw: width, dh: height, color_mapper });
  const broken = cells.flatMap((value, at) => (Number.isNaN(value) ? [at] : []));
  // Crosses would only black out a map that is full of NaN.
  const marked = broken.filter((_, at) => at % Math.ceil(broken.length / 150) === 0);
  const x = marked.map((at) => (at % width) + 0.5);
  const y = marked.map((at) => Math.floor(at / width) + 0.5);
  const cross = { marker: "circle_x", fill_color: NON_FINITE_COLOUR, line_color: "black" };
  if (marked.length) figure.scatter({ x, y, size: 11, ...cross });
  return figure;
}

function colourScale(values, limits, palette) {
  const stops = palette.filter((_, at) => at % 15 === 0);
  const ramp = element("span", { className: "ramp" });
  ramp.style.background = `linear-gradient(to right, ${stops})`;
  const [low, high] = limits.map((limit) => formatted(limit));
  const key = !values.every(Number.isFinite) && element("span", { className: "key" }, "⊗ NaN, Inf");
  return element("div", { className: "scale" }, low, ramp, high, key);
}

async function channelChart({ allowed, axis, count, group, errors: packed }, row) {
  const errors = [...(await unpackFloats(packed))];
  const top = Math.max(extent(errors)[1], allowed) * 1.12 || 1;
  const figure = chart({ x_range: range(-0.7, count - 0.3), y_range: range(0, top) });
  wholeTicks(figure.xaxes[0]);
  roundTicks(figure.yaxes[0], top);
  const x = errors.map((_, at) => at * group + (group - 1) / 2);
  const isBroken = errors.map((error) => !Number.isFinite(error));
  const isWrong = (error) => isFault(row) && error > allowed * 1.01;
  figure.vbar({
    x,
    top: errors.map((error) => Math.min(error, top)),
    width: group * (errors.length > 64 ? 1 : 0.8),
    fill_color: errors.map((error) => colour(isWrong(error) ? "fault" : "accent")),
    line_color: null,
    hatch_pattern: isBroken.map((broken) => (broken ? "x" : "blank")),
    hatch_color: colour("card"),
  });
  if (allowed) toleranceLine(figure, allowed);
  const describe = (event) => {
    const at = Math.floor((event.x + 0.5) / group);
    return at in errors && [`channel ${span(at, group, count)}: ${formatted(errors[at])}`];
  };
  const remark = `the largest, along axis ${axis}`;
  const key = isBroken.includes(true) && muted("Hatched bars hold NaN or Inf.");
  return picture(heading("Error by channel", remark), figure, describe, key);
}

/** Counts go by powers of ten, or a few wrong elements would vanish beside the right ones. */
function histogram({ width, counts, rest }) {
  const middle = (counts.length - 1) / 2;
  const bins = counts.flatMap((count, at) => (count ? [{ at: at - middle, count }] : []));
  const reach = (Math.max(2, ...bins.map(({ at }) => Math.abs(at))) + 1) * width;
  const top = Math.max(Math.log10(Math.max(...counts)), 1) + 0.3;
  const figure = chart({ x_range: range(-reach, reach), y_range: range(-0.4, top) });
  const powers = [...Array(Math.floor(top) + 1).keys()];
  fixTicks(figure.yaxes[0], new Map(powers.map((power) => [power, formatted(10 ** power)])));
  roundTicks(figure.xaxes[0], reach);
  figure.vbar({
    x: bins.map(({ at }) => at * width),
    top: bins.map(({ count }) => Math.log10(count)),
    bottom: -0.4,
    width: width * 0.85,
    fill_color: colour("accent"),
    line_color: null,
  });
  const describe = (event) => {
    const at = Math.round(event.x / width);
    const count = counts[at + middle];
    return count && [`${counted(count)} near ${formatted(at * width)}`];
  };
  const key = rest > 0 && muted(`And ${counted(rest)} with NaN or Inf on one side.`);
  return picture(heading("Histogram", `elements by ${DIFFERENCE}`), figure, describe, key);
}

function worstElements(worst) {
  const line = (tag, cells) =>
    element(
      "tr",
      {},
      cells.map((cell) => element(tag, {}, cell)),
    );
  const header = line("th", ["Index", sides.expected, sides.actual, DIFFERENCE]);
  const body = element(
    "tbody",
    {},
    worst.map((cells) => line("td", cells)),
  );
  const remark = worst[0][1].includes("(") && "real values, and stored ones in brackets";
  const table = element("table", { id: "worst" }, element("thead", {}, header), body);
  return element("div", { className: "wide" }, heading("Worst elements", remark), table);
}

// The page of `accuracy`. The address names the open layer, so that links and Back work.

const { rows, first } = await unpack(find("#table").textContent);
for (const row of rows) {
  for (const [name, value] of Object.entries(row.numbers)) {
    row[name] = value === null ? undefined : Number(value);
  }
}

const openRow = () => rows[location.hash.match(/^#layer-(\d+)$/)?.[1]] ?? rows[first];
const percent = (share) => (share === undefined ? undefined : `${formatted(100 * share, 2)}%`);

function ratio(decibels, unit = "") {
  if (Number.isFinite(decibels)) return decibels.toFixed(1) + unit;
  return decibels > 0 ? "–" : "NaN/Inf";
}

/** What a plot of the layer spans: its values and its range, unless that is float16's. */
function extent({ low, high, least, most }) {
  const isFar = low === undefined || (high === 65504 && Math.max(-least, most) < high / 4);
  const [start, end] = isFar ? [least, most] : [Math.min(low, least), Math.max(high, most)];
  return { start, width: end - start || 1, hasRange: !isFar };
}

function strip(row) {
  const { start, width, hasRange } = extent(row);
  const bar = (className, from, to) => {
    const style = `left: ${(100 * (from - start)) / width}%; width: ${(100 * (to - from)) / width}%`;
    return element("span", { className, style });
  };
  const values = bar(row.clipped > 0.001 ? "values clipped" : "values", row.least, row.most);
  return element("div", { className: "strip" }, hasRange && bar("held", row.low, row.high), values);
}

// The table

const ratioColumn = (title, key, hint) => ({ title, key, hint, cell: (row) => ratio(row[key]) });
const COLUMNS = [
  { title: "#", key: "id", hint: "The model's order", cell: (row) => row.id + 1 },
  {
    title: "Layer",
    key: "name",
    isText: true,
    cell: (row) => [linkTo(row), row.cause && element("mark", {}, "culprit"), element("small", {}, row.operator)],
  },
  ratioColumn("Harm", "harm", "At the outputs, if only this layer were quantized"),
  ratioColumn("Own", "own", "At this layer, on right inputs"),
  ratioColumn("Total", "total", "At this layer, with all that it inherits"),
  { title: "Values in range", key: "used", isText: true, hint: "The share used", cell: strip },
];
const order = { column: COLUMNS[2], direction: 1 };
const byName = new Intl.Collator("en", { numeric: true }).compare;

function sortBy(column) {
  order.direction = column === order.column ? -order.direction : 1;
  order.column = column;
  fillTable();
}

function fillTable() {
  const side = (column) => (column.isText ? "" : "number");
  const header = (column) => {
    const onclick = () => sortBy(column);
    const way = order.direction > 0 ? "ascending" : "descending";
    const properties = { className: side(column), ariaSort: column === order.column ? way : null };
    const button = element("button", { onclick, title: column.hint ?? "" }, column.title);
    return element("th", properties, button);
  };
  const line = (row) => {
    const cells = COLUMNS.map((each) => element("td", { className: side(each) }, each.cell(row)));
    const onclick = () => (location.hash = `layer-${row.id}`);
    return element("tr", { onclick, id: `row-${row.id}` }, cells);
  };
  const { key } = order.column;
  const compare = (a, b) => (key === "name" ? byName(a.name, b.name) : a[key] - b[key] || 0);
  const text = find("#search").value.toLowerCase();
  const shown = rows.filter((row) => `${row.name} ${row.operator}`.toLowerCase().includes(text));
  shown.sort((a, b) => order.direction * compare(a, b));
  find("#layers thead").replaceChildren(element("tr", {}, COLUMNS.map(header)));
  find("#layers tbody").replaceChildren(...shown.map(line));
  markRow();
}

function markRow() {
  find("#layers tr[aria-current]")?.removeAttribute("aria-current");
  find(`#row-${openRow().id}`)?.setAttribute("aria-current", "true");
}

// The plots

function drawHarm(open) {
  const shares = rows.map((row) => 100 * Math.min(row.share, 1));
  const top = Math.max(...shares, 1) * 1.1;
  const figure = chart({ x_range: range(0.3, rows.length + 0.7), y_range: range(0, top) });
  wholeTicks(figure.xaxes[0]);
  figure.yaxes[0].formatter = new Bokeh.PrintfTickFormatter({ format: "%f%%" });
  figure.vbar({ x: [open.id + 1], width: 1, top, color: colour("grid") });
  figure.vbar({
    x: rows.map((row) => row.id + 1),
    top: shares,
    width: 0.7,
    color: rows.map((row) => colour(row.cause ? "fault" : "accent")),
  });
  const under = ({ x }) => rows[Math.round(x) - 1];
  figure.on_event("tap", (event) => under(event) && (location.hash = `layer-${under(event).id}`));
  return draw(figure, find("#plot"), (event) => {
    const row = under(event);
    const facts = row && [["Harm", ratio(row.harm, " dB")], ["Share", percent(row.share)]];
    return row && [element("b", {}, row.name), definitions(facts)];
  });
}

/** Counts go on a scale of logarithms, as the rare values are those that get clipped. */
function drawSpread(row, holder) {
  const { start, width, hasRange } = extent(row);
  const step = (row.most - row.least) / row.counts.length || width / 100;
  const lefts = row.counts.map((_, bin) => row.least + bin * step);
  const heights = row.counts.map((count) => (count ? Math.log10(count) + 0.3 : 0));
  const top = Math.max(...heights, 1) * 1.05;
  const margin = width / 30;
  const figure = chart({ x_range: range(start - margin, start + width + margin), y_range: range(0, top) });
  const powers = Array.from({ length: Math.ceil(top) }, (_, power) => power);
  fixTicks(figure.yaxes[0], new Map(powers.map((power) => [power + 0.3, counted(10 ** power)])));
  if (hasRange) {
    const style = { fill_color: colour("pass"), fill_alpha: 0.1, line_color: colour("pass") };
    figure.quad({ left: [row.low], right: row.high, bottom: -1, top: top + 1, ...style });
  }
  const isLost = (left) => hasRange && (left + step < row.low || left > row.high);
  figure.quad({
    left: lefts,
    right: lefts.map((left) => left + step),
    bottom: 0,
    top: heights,
    color: lefts.map((left) => colour(isLost(left) ? "fault" : "accent")),
  });
  return draw(figure, holder, ({ x }) => {
    const bin = Math.floor((x - row.least) / step);
    return bin in lefts && [`${counted(row.counts[bin])} values near ${formatted(lefts[bin])}`];
  });
}

// The open layer

function fillPanel(row) {
  const measure = (name, value) =>
    value && element("li", {}, element("b", {}, value), muted(name));
  const between = (from, to) => from !== undefined && `${formatted(from)} to ${formatted(to)}`;
  const holder = element("div", { id: "spread", role: "img", ariaLabel: "Its values and range" });
  const ratios = [
    ["harm", `at the outputs, on ${counted(row.trials)} inputs`],
    ["own", "own error"],
    ["weights", "from weights"],
    ["rounding", "from rounding"],
    ["clipping", "from clipping"],
    ["total", "total error"],
  ];
  const parts = [
    element("h2", { id: "title", style: "flex: none" }, row.name, " ", element("small", {}, `${row.operator} [${row.shape.join(", ")}]`)),
    row.cause && element("p", { className: "note" }, row.cause, " ", element("b", {}, row.advice)),
    element("ul", { className: "measures" }, ratios.map(([key, name]) => measure(name, ratio(row[key], " dB")))),
    element("figure", {}, heading("Its float values", extent(row).hasRange && "against its range, in green"), holder),
    element("ul", { className: "measures" }, [
      measure("its values", between(row.least, row.most)),
      measure("its range", between(row.low, row.high)),
      measure("of the range is used", percent(row.used)),
      measure("of the values are clipped", percent(row.clipped)),
    ]),
  ];
  find("#layer").replaceChildren(...parts.filter(Boolean));
  return holder;
}

let views = [];
const refresh = latestOnly(async () => {
  const row = openRow();
  find("#layer").ariaBusy = "true";
  markRow();
  views.forEach(erase);
  views = [await drawHarm(row), await drawSpread(row, fillPanel(row))];
  find("#layer").ariaBusy = "false";
});

find("#search").oninput = fillTable;
addEventListener("hashchange", async () => {
  await refresh();
  find("#layer").scrollIntoView({ block: "nearest" });
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);
fillTable();
await refresh();

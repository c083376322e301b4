// The panel of the open layer.

class LayerPanel {
  constructor(open) {
    this.open = open;
    this.node = find("#layer");
    this.views = [];
    this.show = latestOnly((row, plane = 0) => this.render(row, plane));
  }

  async render(row, planeNumber) {
    this.node.ariaBusy = "true";
    const content = packedPictures[row.id] && (await unpack(packedPictures[row.id]));
    const maps = content ? await heatmaps(content.planes[planeNumber]) : [];
    const charts = [];
    if (content && row.mismatches) {
      charts.push(await channelChart(content.channels, row), histogram(content.histogram));
    }
    const focused = this.node.contains(document.activeElement) && document.activeElement.id;
    this.views.splice(0).forEach(erase);
    const grid = (className, pictures) =>
      element(
        "div",
        { className },
        pictures.map((x) => x.node),
      );
    const parts = [
      this.title(row),
      row.note && element("p", { className: "note" }, row.note),
      measures(row),
      content ? this.planeChoice(row, content.planes, planeNumber) : whyUndrawn(row),
      grid("maps", maps),
      grid("charts", charts),
      content?.worst.length && worstElements(content.worst),
      about(row),
    ];
    this.node.replaceChildren(...parts.filter(Boolean));
    if (focused !== false)
      (document.getElementById(focused) ?? find("#title")).focus({ preventScroll: true });
    for (const { figure, holder, describe } of [...maps, ...charts]) {
      this.views.push(await draw(figure, holder, describe));
    }
    this.node.ariaBusy = "false";
  }

  title(row) {
    const button = (id, sign, direction) => {
      const target = neighbour(row, direction);
      const onclick = () => this.open(target, { stay: true });
      const label = `The ${id} layer`;
      return element(
        "button",
        { id, onclick, disabled: !target, title: label, ariaLabel: label },
        sign,
      );
    };
    const place = [row.operator, inferences.length > 1 && `inference ${row.inference}`];
    const name = [
      element("bdi", {}, nameOf(row)),
      " ",
      element("small", {}, place.filter(Boolean).join(", ")),
    ];
    return element(
      "div",
      { className: "bar" },
      element("h2", { id: "title", tabIndex: -1 }, name),
      badge(row.status),
      element("span", {}, button("previous", "←", -1), " ", button("next", "→", 1)),
    );
  }

  planeChoice(row, planes, chosen) {
    const buttons = planes.map((plane, number) => {
      const [id, ariaPressed] = [`plane-${number}`, String(number === chosen)];
      const onclick = () => this.show(row, number);
      return element("button", { id, ariaPressed, onclick }, indexOf(plane));
    });
    const { block } = planes[chosen];
    const coarse =
      block[0] * block[1] > 1 && `Each cell is the worst of ${block.join(" × ")} elements.`;
    const label = planes.length > 1 ? "Worst planes" : "Plane";
    return element("div", { className: "planes" }, muted(label), buttons, coarse && muted(coarse));
  }
}

/** A line for the layer's own error, and one for the total. */
function measures(row) {
  const size = (error) => {
    if (!row.step || !Number.isFinite(error)) return formatted(error);
    return `${formatted(error)} (${formatted(error / row.step)} steps)`;
  };
  const share = (count) => count !== undefined && `${counted(count)} of ${counted(row.size)}`;
  const columns = (kind) => {
    const isMeasured = row[`${kind}Unequal`] > 0 && !row[`${kind}NonFinite`];
    return [
      ["Largest", size(row[`${kind}Error`])],
      ["× tolerance", formatted(row[kind])],
      ["Wrong elements", kind === (report.hasModel ? "own" : "total") && share(row.wrong)],
      ["Unequal elements", share(row[`${kind}Unequal`])],
      ["NaN or Inf on one side", row[`${kind}NonFinite`] > 0 && counted(row[`${kind}NonFinite`])],
      ["SQNR", isMeasured && withUnit(row[`${kind}Sqnr`], " dB")],
      ["Cosine", isMeasured && formatted(row[`${kind}Cosine`], 4)],
    ];
  };
  const kinds = Object.entries({ own: "Own error", total: "Total error" })
    .filter(([kind]) => row[`${kind}Error`] !== undefined)
    .map(([kind, label]) => ({ label, cells: columns(kind) }));
  if (!kinds.length) return undefined;
  const used = kinds[0].cells.flatMap((_, at) => (kinds.some((x) => x.cells[at][1]) ? [at] : []));
  const header = used.map((at) => element("th", { scope: "col" }, kinds[0].cells[at][0]));
  const lines = kinds.map(({ label, cells }) => {
    const values = used.map((at) => element("td", {}, cells[at][1]));
    return element("tr", {}, element("th", { scope: "row" }, label), values);
  });
  const table = element("table", { id: "measures" }, element("tr", {}, element("td"), header), lines);
  const remarks = [
    row.tolerance !== undefined && `The tolerance is ${size(row.tolerance)}, in real values. `,
    row.hasNaN && "The tensor holds NaN, which these sizes leave out.",
  ];
  return element("div", { className: "wide" }, table, element("small", {}, remarks));
}

function whyUndrawn(row) {
  if (severity(row) === undefined) {
    return element("p", { className: "muted" }, "It was not compared.");
  }
  if (!row.size) return undefined;
  const advice = [element("code", {}, "armdebug show"), " prints the values of any tensor."];
  const reason = "Not drawn: the page keeps its room for the layers that differ most. ";
  return element("p", { className: "muted" }, reason, advice);
}

function about(row) {
  const inputs = row.inputs.map((input) => {
    const source = rowsById.get(input.id);
    const name = source
      ? [linkTo(source), " ", badge(source.status)]
      : element("bdi", {}, nameOf(input));
    return [input.role, [name, element("small", {}, input.info)]];
  });
  if (row.moreInputs) inputs.push(["and", `${counted(row.moreInputs)} more`]);
  const section = (id, title, pairs) => {
    return pairs.length > 0 && element("div", { id }, heading(title), definitions(pairs));
  };
  return element(
    "div",
    { className: "about" },
    section("output", "Output", row.output),
    section("parameters", "Parameters", row.parameters),
    section("inputs", "Inputs", inputs),
    section("names", "Other names", row.names),
  );
}

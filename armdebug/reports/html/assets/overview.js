// The plot of error along the network. Heights are powers of ten, with a lane each for what a
// logarithm cannot place: NaN or Inf above, and no error and no comparison below.

const REACH = 24; // pixels from the pointer within which a point counts as pointed at

class Heights {
  constructor(rows) {
    const ratios = rows.flatMap((row) => [plotted(row), row.total]);
    const powers = ratios.map(Math.log10).filter(Number.isFinite);
    this.low = Math.max(Math.floor(Math.min(-1, ...powers)), -4);
    this.high = Math.max(1, ...powers);
    this.stride = Math.ceil((this.high - this.low) / 6);
    this.lane = Math.max((this.high - this.low) / 7, 0.45);
    this.zero = this.low - this.lane;
    this.absent = this.zero - this.lane;
    this.infinite = this.high + this.lane;
    this.hasAbsent = rows.some((row) => plotted(row) === undefined);
    this.hasInfinite = ratios.includes(Infinity);
    this.bottom = (this.hasAbsent ? this.absent : this.zero) - this.lane / 2;
    // The culprit's name has a band of its own, above every point.
    const headroom = rows.some(({ id }) => id === report.culprit) ? 1.7 : 0.5;
    this.top = (this.hasInfinite ? this.infinite : this.high) + this.lane * headroom;
  }

  of(ratio) {
    if (ratio === undefined) return this.absent;
    if (ratio === 0) return this.zero;
    return Number.isFinite(ratio) ? Math.max(Math.log10(ratio), this.low) : this.infinite;
  }

  labels() {
    const labels = new Map([[this.zero, "0"]]);
    const highest = this.hasInfinite ? this.high : this.high + this.lane / 2;
    for (let power = this.low; power <= highest; power++) {
      if (power % this.stride === 0) labels.set(power, formatted(10 ** power));
    }
    if (this.hasAbsent) labels.set(this.absent, "not judged");
    if (this.hasInfinite) labels.set(this.infinite, "NaN, Inf");
    return labels;
  }
}

class Overview {
  constructor(open) {
    this.open = open;
    this.show = latestOnly((row) => this.update(row));
    const [label, select] = [find("#inferences"), find("#inferences select")];
    label.hidden = inferences.length < 2;
    const faulty = new Set(report.rows.filter(isFault).map((row) => row.inference));
    select.append(...inferences.map((n) => new Option(faulty.has(n) ? `${n} ✕` : n, n)));
    select.onchange = () => open(worstOf(Number(select.value)));
    find("#unzoom").onclick = () => this.view.reset();
    find("#plot").onkeydown = (event) => this.step(event);
    find("#legend").append(...this.legend());
  }

  legend() {
    const entries = [
      report.hasModel && ["own", "own error"],
      [report.hasModel ? "total" : "own", "total error"],
      ["fault", report.hasModel ? "fault" : "different"],
      report.rows.some((row) => row.hasNaN && !isFault(row)) && ["broken", "inherited NaN"],
      ["tolerance", "tolerance"],
    ];
    return entries.filter(Boolean).map(([className, text]) => element("li", { className }, text));
  }

  async update(row) {
    if (row.inference !== this.current?.inference || this.ink !== colour("text")) {
      await this.redraw(row.inference);
    }
    this.current = row;
    this.cursor.setv({ location: row.position ?? 0, visible: Boolean(row.position) });
  }

  async redraw(inference) {
    if (this.view) erase(this.view);
    find("#inferences select").value = inference;
    find("#unzoom").hidden = true;
    this.ink = colour("text");
    this.rows = plottedRows(inference);
    this.heights = new Heights(this.rows);
    const figure = this.frame();
    this.addErrors(figure);
    this.addCulprit(figure);
    figure.on_event("tap", (event) => {
      const row = this.nearest(event);
      if (row) this.open(row);
    });
    this.view = await draw(figure, find("#plot"), (event) => this.describe(this.nearest(event)));
  }

  frame() {
    const last = this.rows.at(-1)?.position ?? 1;
    const margin = Math.max(last / 100, 0.6);
    const x_range = range(1 - margin, last + margin);
    const figure = chart({ x_range, y_range: range(this.heights.bottom, this.heights.top) });
    wholeTicks(figure.xaxes[0]);
    fixTicks(figure.yaxes[0], this.heights.labels());
    const shade = { fill_color: colour("pass"), fill_alpha: 0.07, line_color: null };
    figure.add_layout(new Bokeh.BoxAnnotation({ top: 0, level: "underlay", ...shade }));
    toleranceLine(figure, 0);
    const stripe = { line_color: colour("accent"), line_alpha: 0.18, line_width: 12 };
    this.cursor = new Bokeh.Span({ dimension: "height", level: "underlay", ...stripe });
    figure.add_layout(this.cursor);
    if (matchMedia("(pointer: fine)").matches) {
      figure.add_tools(new Bokeh.BoxZoomTool({ dimensions: "width" }));
    }
    x_range.change.connect(() => (find("#unzoom").hidden = x_range.span >= last - 1 + margin));
    return figure;
  }

  addErrors(figure) {
    const size = this.rows.length > 300 ? 4 : 7;
    const points = (rows, ratio) => ({
      x: rows.map((row) => row.position),
      y: rows.map((row) => this.heights.of(ratio(row))),
    });
    const withTotal = this.rows.filter((row) => row.total !== undefined);
    const totals = points(withTotal, (row) => row.total);
    figure.line({ ...totals, color: colour("muted"), line_width: 1.5, line_alpha: 0.8 });
    const hollow = { fill_color: colour("card"), line_color: colour("muted") };
    if (report.hasModel) figure.scatter({ ...totals, marker: "square", size: size - 1, ...hollow });
    const judged = (row) => (isFault(row) ? "fault" : row.hasNaN ? "broken" : "right");
    const kindOf = (row) => (plotted(row) === undefined ? "absent" : judged(row));
    const styles = {
      absent: { marker: "x", size, color: colour("muted"), line_width: 1.5 },
      right: { marker: "circle", size, color: colour("accent") },
      broken: { marker: "triangle", size: size + 2, color: colour("doubt") },
      fault: { marker: "diamond", size: size * 2, color: colour("fault") },
    };
    for (const [kind, style] of Object.entries(styles)) {
      const rows = this.rows.filter((row) => kindOf(row) === kind);
      figure.scatter({ ...points(rows, plotted), ...style });
    }
  }

  /** A stem, a ring and the name, which runs towards the side that has more room. */
  addCulprit(figure) {
    const row = this.rows.find(({ id }) => id === report.culprit);
    if (!row) return;
    const [x, y, color] = [row.position, this.heights.of(plotted(row)), colour("fault")];
    const isLate = x > this.rows.at(-1).position / 2;
    const keep = innerWidth < 600 ? 6 : 20;
    const name = nameOf(row).replace(new RegExp(`^(.{${keep}}).{4,}(.{${keep}})$`, "u"), "$1…$2");
    const { top } = this.heights;
    figure.segment({ x0: [x], x1: [x], y0: [0], y1: [y], color, line_width: 2 });
    figure.segment({ x0: [x], x1: [x], y0: [y], y1: [top], color, line_dash: "dotted" });
    figure.scatter({
      x: [x],
      y: [y],
      size: 22,
      fill_color: null,
      line_color: color,
      line_width: 2,
    });
    figure.text({
      x: [x],
      y: [top],
      text: [`${name} (${report.blame})`],
      x_offset: isLate ? -6 : 6,
      text_align: isLate ? "right" : "left",
      text_baseline: "top",
      text_color: color,
      text_font_size: "13px",
      text_font_style: "bold",
    });
  }

  /** The row of the point nearest the pointer. Failing one within reach, that of its column. */
  nearest({ sx, sy }) {
    const { x_scale, y_scale, bbox } = this.view.frame;
    if (!bbox.contains(sx, sy)) return undefined;
    const distance = (row) => {
      const across = Math.abs(x_scale.compute(row.position) - sx);
      const ratios = [plotted(row), row.total ?? plotted(row)];
      const [own, total] = ratios.map((ratio) => y_scale.compute(this.heights.of(ratio)) - sy);
      const direct = Math.min(Math.hypot(across, own), Math.hypot(across, total) + 1);
      return direct < REACH ? direct - (isFault(row) ? REACH / 4 : 0) : REACH + across;
    };
    const distances = this.rows.map(distance);
    return this.rows[distances.indexOf(Math.min(...distances))];
  }

  describe(row) {
    if (!row) return undefined;
    const errors = [
      ["own error", withUnit(row.own, " × tolerance")],
      ["total error", withUnit(row.total, " × tolerance")],
    ];
    return [element("bdi", {}, nameOf(row)), " ", badge(row.status), definitions(errors)];
  }

  step(event) {
    const targets = {
      ArrowLeft: neighbour(this.current, -1),
      ArrowRight: neighbour(this.current, 1),
      Home: this.rows[0],
      End: this.rows.at(-1),
    };
    if (!targets[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.open(targets[event.key], { stay: true });
  }
}

// The table of layers, which sorts and filters.

const PAGE = 100; // rows that are built at a time

const byName = new Intl.Collator("en", { numeric: true }).compare;

function numberColumn(title, key, unit, direction = -1) {
  const value = (row) => row[key];
  return { title, unit, direction, value, cell: (row) => formatted(row[key]), isNumber: true };
}

function layerCell(row) {
  const tag = row.id === report.culprit && element("mark", {}, report.blame);
  const about = [row.operator, severity(row) === undefined && row.note].filter(Boolean).join(": ");
  const link = linkTo(row);
  if (row.isConstant) link.className = "constant";
  return [link, tag, element("small", {}, about)];
}

const COLUMNS = [
  { title: "Status", compare: faultsFirst, cell: (row) => badge(row.status) },
  {
    title: "#",
    compare: (a, b) => a.id - b.id,
    cell: (row) => row.position,
    isNumber: true,
  },
  { title: "Layer", compare: (a, b) => byName(a.name, b.name), cell: layerCell },
  inferences.length > 1 && numberColumn("Infer.", "inference", "", 1),
  report.hasModel && numberColumn("Own", "own", "× tol."),
  numberColumn("Total", "total", "× tol."),
  numberColumn("SQNR", "totalSqnr", "total, dB", 1),
].filter(Boolean);

class Table {
  constructor() {
    this.body = find("#layers tbody");
    this.chosen = new Set();
    this.headers = new Map(COLUMNS.map((column) => [column, this.header(column)]));
    find("#layers thead").append(element("tr", {}, [...this.headers.values()]));
    find("#statuses").append(...report.statuses.flatMap((status) => this.toggle(status)));
    find("#search").oninput = () => this.fill();
    find("#more").onclick = () => this.extend();
    this.body.onkeydown = (event) => this.step(event);
    this.sort(COLUMNS[0]);
  }

  header(column) {
    const onclick = () => this.sort(column);
    const button = element("button", { onclick }, column.title);
    const unit = element("small", {}, column.unit);
    return element("th", { scope: "col", className: column.isNumber ? "number" : "" }, button, unit);
  }

  toggle(status) {
    const count = report.rows.filter((row) => row.status === status).length;
    const button = element("button", { ariaPressed: "false" }, badge(status), ` ${counted(count)}`);
    button.onclick = () => {
      if (!this.chosen.delete(status)) this.chosen.add(status);
      button.ariaPressed = String(this.chosen.has(status));
      this.fill();
    };
    return count ? [button] : [];
  }

  /** Rows that lack the value come last, whichever way the column runs. */
  sort(column) {
    this.direction = column === this.column ? -this.direction : (column.direction ?? 1);
    this.column = column;
    const { value = () => 0, compare = (a, b) => value(a) - value(b) } = column;
    const lacks = (row) => value(row) === undefined;
    const order = (a, b) => lacks(a) - lacks(b) || this.direction * compare(a, b) || 0;
    this.sorted = report.rows.toSorted(order);
    for (const [other, header] of this.headers) {
      header.ariaSort = other !== column ? null : this.direction > 0 ? "ascending" : "descending";
    }
    this.fill();
  }

  fill() {
    const words = find("#search").value.toLowerCase().split(/\s+/);
    this.matches = this.sorted.filter((row) => {
      const others = row.names.map(([, name]) => name);
      const text = [nameOf(row), ...others, row.operator, row.status].join(" ").toLowerCase();
      const isChosen = !this.chosen.size || this.chosen.has(row.status);
      return isChosen && words.every((word) => text.includes(word));
    });
    const [shown, all] = [this.matches.length, report.rows.length].map(counted);
    find("#matches").textContent = shown === all ? all : `${shown} of ${all}`;
    this.body.replaceChildren();
    find("#layers .scroller").scrollTop = 0;
    this.extend();
  }

  extend() {
    const start = this.body.rows.length;
    this.body.append(...this.matches.slice(start, start + PAGE).map((row) => this.line(row)));
    find("#more").hidden = this.body.rows.length === this.matches.length;
    this.mark(this.current);
  }

  line(row) {
    const cells = COLUMNS.map(({ cell, isNumber }) => {
      return element("td", { className: isNumber ? "number" : "" }, cell(row));
    });
    const line = element("tr", {}, cells);
    line.onclick = (event) => event.target.closest("a") || line.querySelector("a").click();
    return line;
  }

  /** Only one row is a stop for the Tab key. The arrow keys go from it to the others. */
  mark(row) {
    this.current = row;
    const lines = [...this.body.rows];
    const current = lines[this.matches.indexOf(row)];
    for (const line of lines) {
      line.ariaCurrent = line === current ? "true" : null;
      line.querySelector("a").tabIndex = line === (current ?? lines[0]) ? 0 : -1;
    }
  }

  /** Scroll the table to a row, and leave the page where it is. */
  scrollTo(row) {
    const index = this.matches.indexOf(row);
    if (index < 0) return;
    while (this.body.rows.length <= index) this.extend();
    const scroller = find("#layers .scroller");
    const [line, box] = [this.body.rows[index], scroller].map((x) => x.getBoundingClientRect());
    const header = find("#layers thead").offsetHeight;
    if (line.top < box.top + header || line.bottom > box.bottom) {
      scroller.scrollTop += line.top - box.top - box.height / 3;
    }
  }

  step(event) {
    const direction = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    const index = event.target.closest("tr").sectionRowIndex + direction;
    if (index === this.body.rows.length) this.extend();
    this.body.rows[index]?.querySelector("a").focus();
  }
}

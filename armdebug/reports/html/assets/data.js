// The rows of a comparison.

const report = await unpack(document.getElementById("table").textContent);
const packedPictures = JSON.parse(document.getElementById("pictures").textContent);
const sides = document.body.dataset;
const rowsById = new Map(report.rows.map((row) => [row.id, row]));
const inferences = [...new Set(report.rows.map((row) => row.inference))];

for (const row of report.rows) {
  for (const [name, value] of Object.entries(row.numbers)) {
    row[name] = value === null ? undefined : Number(value);
  }
}

/** The error that a row was judged by, over its tolerance. */
const severity = (row) => (report.hasModel ? row.own : row.total);

/** Where the plot puts that error. A tensor that holds NaN is never shown as a perfect one. */
const plotted = (row) => (row.hasNaN ? Infinity : severity(row));

/** The culprit, the other faults in the order in which they ran, then the rest by their error. */
function faultsFirst(a, b) {
  const rank = (row) => (row.id === report.culprit ? -1 : report.statuses.indexOf(row.status));
  const size = (row) => (row.status === "rounding" ? (severity(row) ?? 0) : 0);
  return rank(a) - rank(b) || size(b) - size(a) || !a.position - !b.position || a.id - b.id;
}

/** The rows that the plot shows of one inference, in order. */
const plottedRows = (inference) =>
  report.rows.filter((row) => row.inference === inference && row.position);

const isFault = (row) => row.status === "different";

const worstOf = (inference) =>
  report.rows.filter((row) => row.inference === inference).sort(faultsFirst)[0];

/** The plotted row that ran just before (-1) or after (1) this one, if there is one. */
function neighbour(row, direction) {
  const rows = plottedRows(row.inference);
  return direction < 0
    ? rows.findLast(({ id }) => id < row.id)
    : rows.find(({ id }) => id > row.id);
}

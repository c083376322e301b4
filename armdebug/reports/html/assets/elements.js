// Building the page. Text only ever becomes a text node, so no name can be markup.

const SIGNS = {
  different: "✕",
  inconclusive: "?",
  inherited: "↳",
  rounding: "≈",
  missing: "–",
  identical: "=",
  fused: "+",
};

const find = (selector) => document.querySelector(selector);

/** Children that are false or undefined are left out, and arrays are flattened. */
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const muted = (...children) => element("span", { className: "muted" }, children);
const heading = (title, remark) => element("h3", {}, title, " ", element("small", {}, remark));

function nameOf({ name, slot }) {
  return (name || "(unnamed)") + (slot ? `, slot ${slot}` : "");
}

function linkTo(row) {
  return element("a", { href: `#layer-${row.id}` }, element("bdi", {}, nameOf(row)));
}

function badge(status) {
  const sign = element("span", { ariaHidden: "true" }, SIGNS[status]);
  return element("span", { className: `status ${status}` }, sign, status);
}

/** Pairs whose value is undefined are left out. */
function definitions(pairs) {
  const given = pairs.filter(([, value]) => value !== undefined);
  const items = given.map(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]);
  return element("dl", {}, items);
}

function formatted(value, digits = 3) {
  if (value === undefined) return undefined;
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "Inf");
  const size = Math.abs(value);
  if (size && (size < 1e-3 || size >= 1e6)) {
    return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  }
  return size >= 10 ** digits ? counted(Math.round(value)) : String(+value.toPrecision(digits));
}

const counted = (count) => count?.toLocaleString("en");
const withUnit = (value, unit) => (value === undefined ? undefined : formatted(value) + unit);

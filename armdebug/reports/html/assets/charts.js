// What all charts share. Bokeh draws them; words go beside them, or in glyphs that take no markup.

Bokeh.logger.set_level("warn");

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const range = (start, end) => new Bokeh.Range1d({ start, end });

/** It fills its holder, whose size page.css sets. */
function chart(options) {
  const figure = Bokeh.Plotting.figure({
    sizing_mode: "stretch_both",
    tools: [],
    toolbar_location: null,
    context_menu: null,
    background_fill_color: null,
    border_fill_color: null,
    outline_line_color: null,
    ...options,
  });
  for (const axis of figure.axes) {
    axis.setv({
      axis_line_color: colour("line"),
      major_tick_line_color: null,
      minor_tick_line_color: null,
      major_label_text_color: colour("muted"),
      major_label_standoff: 0,
    });
  }
  for (const grid of figure.xgrids) grid.visible = false;
  for (const grid of figure.ygrids) {
    grid.setv({ grid_line_color: colour("grid"), ticker: null, axis: figure.yaxes[0] });
  }
  return figure;
}

/** Put an axis's ticks at the keys of `labels`, a Map. */
function fixTicks(axis, labels) {
  axis.ticker = new Bokeh.FixedTicker({ ticks: [...labels.keys()] });
  axis.major_label_overrides = labels;
}

/** A few round ticks on each side of 0, written as the page writes its other numbers. */
function roundTicks(axis, reach) {
  const unit = 10 ** Math.floor(Math.log10(reach / 3));
  const step = [1, 2, 5, 10].find((factor) => factor * unit >= reach / 3) * unit;
  const ticks = [-2, -1, 0, 1, 2].map((count) => count * step);
  fixTicks(axis, new Map(ticks.map((tick) => [tick, formatted(tick)])));
}

function wholeTicks(axis) {
  axis.ticker = new Bokeh.AdaptiveTicker({ min_interval: 1, mantissas: [1, 2, 5] });
}

function toleranceLine(figure, location) {
  const style = { line_color: colour("text"), line_dash: [5, 4], line_alpha: 0.7 };
  figure.add_layout(new Bokeh.Span({ location, dimension: "width", ...style }));
}

/**
 * Draw `figure` in `holder`, and return its view. `describe(event, view)` gives what the tooltip
 * says of the place under the pointer, or nothing.
 */
async function draw(figure, holder, describe) {
  const view = await Bokeh.Plotting.show(figure, holder);
  const explain = (event) => {
    const { left, top } = view.el.getBoundingClientRect();
    showTooltip(describe(event, view), left + event.sx, top + event.sy);
  };
  figure.on_event("mousemove", explain);
  figure.on_event("tap", explain); // a finger cannot hover
  holder.onpointerleave = ({ pointerType }) => pointerType === "touch" || showTooltip();
  return view;
}

addEventListener("pointerdown", () => showTooltip(), { capture: true });
addEventListener("scroll", () => showTooltip(), { capture: true });

/** Bokeh keeps every plot that it has shown until its document is emptied. */
function erase(view) {
  const owner = view.model.document;
  owner.clear();
  Bokeh.documents.splice(Bokeh.documents.indexOf(owner), 1);
  showTooltip();
}

function showTooltip(content, x, y) {
  const tooltip = find("#tooltip");
  tooltip.hidden = !content;
  if (!content) return;
  tooltip.replaceChildren(...content);
  const room = document.documentElement.clientWidth - tooltip.offsetWidth - 8;
  const isLow = y + tooltip.offsetHeight + 16 > innerHeight;
  tooltip.style.left = `${Math.max(Math.min(x + 14, room), 0)}px`;
  tooltip.style.top = `${isLow ? y - tooltip.offsetHeight - 10 : y + 16}px`;
}

/** Wrap `render`, so that calls run one at a time and those overtaken meanwhile are dropped. */
function latestOnly(render) {
  let queue = Promise.resolve();
  let calls = 0;
  return (...values) => {
    const call = ++calls;
    queue = queue.then(() => call === calls && render(...values)).catch(reportError);
    return queue;
  };
}

// The address names the open layer, so that links, Back and a copied address all work.

const table = new Table();
const overview = new Overview(open);
const panel = new LayerPanel(open);

let stays = false;

const addressed = () => rowsById.get(Number(location.hash.match(/^#layer-(\d+)$/)?.[1]));

/** Open a layer. Unless told to `stay`, bring its panel into view. */
function open(row, { stay = false } = {}) {
  const isNew = row !== addressed();
  stays = stay && isNew;
  location.hash = `layer-${row.id}`;
  if (!stay && !isNew) reveal();
}

function reveal() {
  const { top } = panel.node.getBoundingClientRect();
  if (top < 0 || top > innerHeight - 120) panel.node.scrollIntoView();
}

async function refresh() {
  const row = addressed() ?? rowsById.get(report.first);
  table.mark(row);
  table.scrollTo(row);
  await overview.show(row);
  await panel.show(row);
}

addEventListener("hashchange", async () => {
  const stay = stays;
  stays = false;
  await refresh();
  if (!stay) reveal();
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);
addEventListener("click", ({ target }) => target.closest("a[href^='#layer-']") && reveal());
await refresh();
if (addressed()) reveal();
performance.mark("drawn");

"""The HTML report's size, and how long it takes to write and to open in headless Chromium.

    python -m benchmarks.report [FOLDER]

A page counts as open once its plot, table and first layer are drawn. Each opening time is the best
of three, in a new browser context. "busy" is the CPU time of the page's main thread, which other
work on the machine disturbs less. With FOLDER, the pages are kept there.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import armdebug
from armdebug.reports.html import to_html
from tests.reports.browser import chromium, wait_until_drawn
from tests.reports.samples import records_of

#: Layers, inferences, and which layers are at fault.
CASES = {
    "20 layers, one fault": (20, 1, [12]),
    "1,000 layers, one fault": (1000, 1, [700]),
    "1,000 layers, all faulty": (1000, 1, range(1000)),
    "100 layers, 300 inferences": (100, 300, [70]),
    "10,000 layers, one fault": (10_000, 1, [7000]),
}


def chain(layers, side, faulty=()):
    """Convolutions and tanh in turn. A faulty layer has a bias or a gain that it should not."""
    rng, network = np.random.default_rng(0), armdebug.Network()
    x = network.input("x", (1, side, side, 8))
    for number in range(layers):
        name, error = f"block_{number // 10}/layer_{number}", 0.05 * (number in faulty)
        if number % 2:
            x = network.add("Activation", x, name=name, function="TanH", a=1 + error, b=1)
        else:
            weights = (1.2 * np.linalg.qr(rng.normal(size=(8, 8)))[0]).astype(np.float32)
            weights = network.constant(weights.reshape(8, 1, 1, 8), name=f"{name}/weights")
            bias = network.constant(np.full(8, error, np.float32), name=f"Constant:{name}/bias")
            x = network.add("Convolution2d", x, weights, bias, name=name)
    network.output("y", x)
    return network


def report_for(layers, inferences, faulty):
    side = 56 if layers * inferences <= 1000 else 8
    images = np.random.default_rng(1).normal(size=(inferences, 1, 1, side, side, 8))
    records = records_of(chain(layers, side, faulty), *map(list, images.astype(np.float32)))
    # A dump that showed the wrong bias would have that constant blamed.
    return armdebug.check(chain(layers, side), [r for r in records if not r.name.endswith("bias")])


def opening(browser, path):
    """Seconds until the page is drawn, and those for which its main thread was busy."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.goto(path.resolve().as_uri())
    wait_until_drawn(page)
    drawn = page.evaluate("performance.getEntriesByName('drawn')[0].startTime") / 1000
    metrics = {x["name"]: x["value"] for x in session.send("Performance.getMetrics")["metrics"]}
    page.close()
    return drawn, metrics["TaskDuration"]


def main(folder):
    print(f"{'':28}{'tensors':>8}{'MB':>6}{'write s':>9}{'open s':>8}{'busy s':>8}")
    with chromium() as browser:
        for number, (title, case) in enumerate(CASES.items()):
            report, path = report_for(*case), folder / f"report{number}.html"
            start = time.perf_counter()
            size = path.write_bytes(to_html(report).encode()) / 1e6
            writing = time.perf_counter() - start
            drawn, busy = np.min([opening(browser, path) for _ in range(3)], axis=0)
            row = f"{len(report.layers):8,}{size:6.2f}{writing:9.2f}{drawn:8.2f}{busy:8.2f}"
            print(f"{title:28}{row}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))

"""The page, in a browser. Every test also fails on a console message or a request for anything."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

import armdebug
from armdebug.compare.findings import Damaged
from armdebug.compare.report import LayerReport, Status
from armdebug.dumps.problems import Problem
from armdebug.reports.html import to_html
from armdebug.run.demo import dump_both_runs, small_network
from tests.reports.browser import CHROMIUM, FIREFOX, chromium, firefox, wait_until_drawn
from tests.reports.samples import AWKWARD_NAMES, off_by, records_of, report_of, row
from tests.support import need

#: The place on the screen of a point of the plot along the network.
POINT = """([x, y]) => {
    const view = Bokeh.index.roots.find((view) => view.el.closest("#plot"));
    const { left, top } = view.el.getBoundingClientRect();
    return [left + view.frame.x_scale.compute(x), top + view.frame.y_scale.compute(y)];
}"""


@pytest.fixture(scope="module")
def browser():
    need(CHROMIUM, "chromium")
    expect.set_options(timeout=20_000)
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report's page."""
    path, noise = tmp_path / "report.html", []
    page = browser.new_page(viewport={"width": 1300, "height": 1300})
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", lambda error: noise.append(error.stack))
    page.on("request", lambda request: request.url == path.as_uri() or noise.append(request.url))

    def show(report):
        path.write_text(to_html(report), "utf-8")
        page.goto("about:blank")
        page.goto(path.as_uri())
        wait_until_drawn(page)
        return page

    yield show
    page.close()
    assert not noise


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    _, faulty = dump_both_runs(tmp_path_factory.mktemp("demo"))
    return armdebug.check(small_network(), faulty)


def expect_open(page, name):
    expect(page.locator("#title bdi")).to_have_text(name)
    wait_until_drawn(page)


def visit(page, name):
    page.locator("#layers").get_by_role("link", name=name, exact=True).click()
    expect_open(page, name)


def listed(page):
    return page.locator("#layers tbody bdi").all_text_contents()


def worst(page):
    return page.locator("#worst tbody tr").first.locator("td").all_text_contents()


def point_at(page, selector, across, down):
    """What the tooltip says there, given as shares of the element's width and height."""
    box = page.locator(selector).bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"], steps=2)
    return page.locator("#tooltip")


def test_it_opens_on_the_fault(show, demo):
    page = show(demo)
    expect(page.locator("h1")).to_contain_text("depthwise_2 is at fault")
    expect(page.locator("#cause")).to_contain_text("dilation")
    expect(page.locator("#verdict")).to_contain_text("--repro")
    expect_open(page, "depthwise_2")
    assert listed(page)[:2] == ["depthwise_2", "depthwise_2/relu"]
    assert worst(page)[0] == str(list(demo.culprit.index))
    expect(page.locator("#parameters")).to_contain_text("dilation(2, 2)")
    expect(page.locator("#output")).to_contain_text("scale 0.03, offset 0")
    expect(page.locator("#layer figure .bk-Figure")).to_have_count(5)

    page.locator(".planes button").nth(1).click()
    expect(page.locator(".planes button").nth(1)).to_have_attribute("aria-pressed", "true")
    page.locator("#inputs").get_by_text("add_1").click()
    expect_open(page, "add_1")
    page.go_back()
    expect_open(page, "depthwise_2")
    assert page.evaluate("Bokeh.documents.length") == 6  # those of closed layers are let go


def test_the_plot_takes_clicks_drags_and_keys(show):
    errors = [50 if number == 700 else 0.05 for number in range(1, 1001)]
    page = show(report_of([off_by(f"layer {n}", error) for n, error in enumerate(errors, 1)]))
    page.locator("#plot").press("Home")
    expect_open(page, "layer 1")
    page.keyboard.press("ArrowRight")
    expect_open(page, "layer 2")

    x, y = page.evaluate(POINT, [700, 2])
    page.mouse.move(x + 4, y + 3)
    expect(page.locator("#tooltip")).to_contain_text("own error100 ")
    page.mouse.click(x + 4, y + 3)
    expect_open(page, "layer 700")

    page.mouse.move(*page.evaluate(POINT, [100, 0]))
    page.mouse.down()
    page.mouse.move(*page.evaluate(POINT, [130, 0]), steps=3)
    page.mouse.up()
    expect(page.locator("#unzoom")).to_be_visible()
    page.wait_for_timeout(400)  # within 300 ms of the last, it would be a double click, and unzoom
    page.mouse.click(*page.evaluate(POINT, [111, -1]))
    expect_open(page, "layer 111")
    page.locator("#unzoom").click()
    expect(page.locator("#unzoom")).to_be_hidden()

    assert len(listed(page)) == 200  # as far as the row of the open layer
    page.locator("#more").click()
    assert len(listed(page)) == 300


def test_the_table_sorts_and_filters(show):
    absent = LayerReport("conv 1", 0, 0, Status.MISSING, (2,), note="not in the dump")
    rows = [
        absent,
        off_by("conv 10", 0.1),
        off_by("pool", 3),
        off_by("conv 9", 0),
        off_by("add", 9),
    ]
    page = show(report_of(rows))
    assert listed(page) == ["pool", "add", "conv 10", "conv 1", "conv 9"]
    for column, order in [
        ("Own", ["add", "pool", "conv 10", "conv 9", "conv 1"]),
        ("Own", ["conv 9", "conv 10", "pool", "add", "conv 1"]),
        ("Layer", ["add", "conv 1", "conv 9", "conv 10", "pool"]),
        ("#", [x.name for x in rows]),
    ]:
        page.locator("thead").get_by_role("button", name=column).click()
        assert listed(page) == order
    page.locator("#search").fill("CONV 1")
    assert listed(page) == ["conv 1", "conv 10"]
    page.locator("#statuses").get_by_text("missing").click()
    assert listed(page) == ["conv 1"]
    expect(page.locator("#matches")).to_have_text("1 of 5")
    visit(page, "conv 1")
    expect(page.locator("#layer")).to_contain_text("not in the dump")

    page.locator("#statuses").get_by_text("missing").click()
    page.locator("#layers tbody a").first.press("ArrowDown")
    page.keyboard.press("Enter")
    expect_open(page, "conv 10")


def test_names_stay_text(show):
    hidden = "right\u202eleft\0\ud800"
    inputs = tuple((name, 0) for name in AWKWARD_NAMES)
    rows = [off_by(name, 1, note=name, dumped_as=name) for name in [*AWKWARD_NAMES, hidden, ""]]
    rows.append(off_by("reader", 1, inputs=inputs))
    text = " ".join(AWKWARD_NAMES)
    page = show(
        report_of(
            rows, findings=[Damaged(Problem(x)) for x in (text, hidden)], sources=('"><b>', text)
        )
    )
    assert listed(page) == [*AWKWARD_NAMES, r"right\u202eleft\x00\ud800", "(unnamed)", "reader"]
    expect_open(page, AWKWARD_NAMES[0])
    expect(page.locator("#verdict li").first).to_have_text(text)
    expect(page.locator("#culprit")).to_have_text(AWKWARD_NAMES[0])
    page.mouse.move(*page.evaluate(POINT, [3, 0.3]))
    expect(page.locator("#tooltip bdi")).to_have_text(AWKWARD_NAMES[2])
    visit(page, "reader")
    assert page.locator("#inputs a").all_text_contents() == AWKWARD_NAMES
    assert page.title().startswith(f"Different: {AWKWARD_NAMES[0]}")
    assert page.locator("img").count() == 0


def test_any_shape_and_value_is_drawn(show):
    def spoiled(name, shape, index, value, dtype=np.float32):
        actual = np.zeros(shape, dtype)
        actual[index] = value
        return row(name, np.zeros(shape, dtype), actual)

    cases = [
        (spoiled("scalar", (), (), 2), ["[]", "0.0", "2.0", "2"]),
        (
            spoiled("five", (2, 3, 4, 5, 6), (1, 2, 0, 4, 3), -7),
            ["[1, 2, 0, 4, 3]", "0.0", "-7.0", "-7"],
        ),
        (spoiled("nan", (1, 4, 4, 2), (0, 1, 2, 1), np.nan), ["[0, 1, 2, 1]", "0.0", "NaN", "NaN"]),
        (spoiled("inf", (3,), ..., -np.inf), ["[0]", "0.0", "-Inf", "-Inf"]),
        (spoiled("flags", (5,), 4, True, bool), ["[4]", "0", "1", "1"]),
        (row("wide", [2**60], [2**60 + 1]), ["[0]", str(2**60), str(2**60 + 1), "1"]),
    ]
    page = show(
        report_of([*(case for case, _ in cases), row("empty", np.ones((0, 3)), np.ones((0, 3)))])
    )
    for case, cells in cases:
        visit(page, case.name)
        assert worst(page) == cells
        expect(page.locator(".maps .bk-Figure")).to_have_count(3)
        assert page.locator(".key").count() == 2 * (case.name in ("nan", "inf"))
    visit(page, "empty")
    expect(page.locator("#output")).to_contain_text("[0, 3]")


def test_one_wrong_element_of_a_large_nchw_image_shows(show):
    network = armdebug.Network()
    x = network.input("x", (1, 3, 256, 256))
    layer = network.add_layer("Pooling2d", x, size=(1, 1), layout="NCHW")
    actual = np.zeros((1, 3, 256, 256), np.float32)
    actual[0, 2, 65, 193] = 5
    page = show(report_of([row("pool", np.zeros_like(actual), actual, layer=layer)]))
    tooltip = point_at(page, ".maps [role=img] >> nth=2", 193 / 256, 65 / 256)
    expect(tooltip).to_have_text("[0, 2, 64:66, 192:194]Replay0Dump5Dump \u2212 Replay5")
    expect(point_at(page, ".charts [role=img] >> nth=0", 0.85, 0.5)).to_have_text("channel 2: 5")


def test_a_diff_with_no_model_names_a_suspect(show):
    network = armdebug.Network()
    x = network.add("Neg", network.input("input", (4, 4)), name="first")
    network.output("y", network.add("Abs", x, name="second"))
    good = records_of(network, *[[np.full((4, 4), n, np.float32)] for n in (1, 2)])
    bad = [*good[:-1], replace(good[-1], read=lambda: good[-1].data + 1, checksum=None)]
    page = show(armdebug.diff(good, bad))
    expect(page.locator("mark")).to_have_text("suspect")
    expect(page.locator("#legend")).not_to_contain_text("own")
    expect(page.locator("#inferences select")).to_have_value("1")
    assert worst(page) == ["[0, 0]", "2.0", "3.0", "1"]
    page.locator("#inferences select").select_option("0")
    expect(page.locator("#title")).to_contain_text("inference 0")


def test_a_pass_in_the_dark_on_a_narrow_window(show):
    page = show(report_of([off_by("a/very/long/name" * 30, 0.1), off_by("b", 0)]))
    expect(page.locator("#verdict.pass .sign")).to_have_text("✓")
    page.set_viewport_size({"width": 360, "height": 640})
    page.emulate_media(color_scheme="dark")
    visit(page, "b")
    expect(page.locator("#title")).to_be_in_viewport()
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_each_figure_says_which_error_it_measures(show, demo):
    page = show(demo)
    own = page.locator("#measures tr").nth(1)
    expect(own).to_contain_text(f"{demo.culprit.pattern.count:,} of 9,216")
    assert demo.culprit.where.startswith(f"{demo.culprit.pattern.count:,} of 9,216")
    visit(page, "add_2")
    row = next(row for row in demo.layers if row.name == "add_2")
    own, total = (page.locator("#measures tr").nth(n) for n in (1, 2))
    expect(own).to_contain_text("Own error0 (0 steps)")
    expect(own).not_to_contain_text("dB")
    expect(total).to_contain_text(f"({row.total.steps:g} steps)")
    expect(total).to_contain_text(f"{row.total.sqnr:.3g} dB")
    expect(page.locator("#terms")).to_contain_text("SQNR")


def test_nan_and_a_differing_input_are_plotted_as_what_they_are(show):
    network = armdebug.Network()
    root = network.add("Sqrt", network.input("x", (4,)), name="root")
    network.output("y", network.add("Neg", root, name="after"))
    runs = [records_of(network, [np.full(4, value, np.float32)]) for value in (-1, 1, 2)]
    heights = """() => Bokeh.index.roots.find((view) => view.el.closest("#plot")).model.renderers
        .filter(({ glyph }) => glyph.marker?.value && glyph.marker.value !== "square")
        .map(({ glyph, data_source }) => [glyph.marker.value, [...data_source.data.x]])"""
    markers = dict(show(armdebug.check(network, runs[0])).evaluate(heights)[:4])
    assert (markers["circle"], markers["diamond"], markers["triangle"]) == ([1], [2], [3])
    markers = dict(show(armdebug.diff(*runs[1:], network)).evaluate(heights)[:4])
    assert (markers["diamond"], markers["x"]) == ([1], [])


def test_a_healthy_page_says_so_and_finds_a_fused_layer_by_any_name(show):
    network = armdebug.Network()
    x = network.input("x", (4,))
    network.output(
        "y", network.add("Activation", network.add("Addition", x, x, name="sum"), name="relu")
    )
    given, _, result = records_of(network, [np.float32([1, -2, 3, 4])])
    report = armdebug.check(network, [given, replace(result, name="fused-relu-into-sum")])
    page = show(report)
    expect(page.locator("#meaning")).to_contain_text("healthy")
    expect(page.locator("#statuses")).not_to_contain_text("missing")
    for name in ("sum", "relu", "fused-relu"):
        page.locator("#search").fill(name)
        assert listed(page) == ["sum + relu"]


def test_a_link_brings_the_layer_and_its_row_into_view(browser, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(to_html(report_of([off_by(f"layer {n}", 0.1) for n in range(300)])), "utf-8")
    page = browser.new_page(viewport={"width": 800, "height": 600}, has_touch=True)
    page.goto(f"{path.as_uri()}#layer-150")
    expect(page.locator("#title")).to_be_in_viewport()
    page.locator(".maps [role=img]").first.tap()
    expect(page.locator("#tooltip")).to_contain_text("Dump0.1")
    page.locator("#layers h2").scroll_into_view_if_needed()
    page.locator("#layers").evaluate("(node) => node.scrollIntoView()")
    expect(page.locator("tr[aria-current]")).to_be_in_viewport()
    page.close()


def test_in_firefox(demo, tmp_path):
    need(FIREFOX, "firefox")
    path = tmp_path / "report.html"
    path.write_text(to_html(demo), "utf-8")
    number = next(n for n, row in enumerate(demo.layers) if row.name == "add_3")
    with firefox(tmp_path) as page:
        page.open(f"{path.as_uri()}#layer-{number}", 900, 700)
        assert page.evaluate("document.querySelector('#title bdi').textContent") == "add_3"
        assert (
            0 <= page.evaluate("document.querySelector('#title').getBoundingClientRect().top") < 700
        )
        page.evaluate("document.querySelector('#culprit').click()")
        page.wait_for("document.querySelectorAll('#layer .bk-Figure').length === 5")
        assert page.evaluate("document.querySelectorAll('#worst tbody tr').length") == 8
        assert page.errors == []

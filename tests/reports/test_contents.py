"""What goes into the page, read back with no browser."""

import base64
import json
import re
import zlib

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import armdebug
from armdebug.compare.findings import ModelNotUsed
from armdebug.reports.html import to_html
from armdebug.reports.html.pictures import Pictures
from armdebug.run.demo import small_network
from tests.reports.samples import off_by, records_of, report_of, row


def inflated(text):
    return zlib.decompress(base64.b64decode(text))


def contents(html):
    """The rows by id, and the ids of those with pictures."""
    table, pictures = (
        re.search(f'id="{x}" type=.*?>(.*?)<', html)[1] for x in ("table", "pictures")
    )
    rows = {row["id"]: row for row in json.loads(inflated(table))["rows"]}
    return rows, set(map(int, json.loads(pictures)))


def test_the_size_holds_for_noise_under_long_names():
    rng = np.random.default_rng(0)
    expected, actual = rng.normal(size=(2, 1, 130, 130, 4)).astype(np.float32)
    rows = [off_by(rng.bytes(150).hex(), 0) for _ in range(7000)]
    rows += [row(f"wrong {number}", expected, actual) for number in range(300)]
    html = to_html(report_of(rows, findings=[ModelNotUsed("<" * n) for n in range(5000, 5100)]))
    assert 4_500_000 < len(html.encode()) < 5_000_000
    kept, pictured = contents(html)
    assert set(range(7000, 7300)) < set(kept)
    assert 7000 in pictured
    assert min(pictured) >= 7000
    assert f"holds {len(kept):,} of 7,300 tensors" in html


def test_of_many_inferences_the_culprit_s_is_whole_and_all_faults_stay(monkeypatch):
    monkeypatch.setattr("armdebug.reports.html.page.MAX_ROWS", 50)
    rows = [
        off_by(f"layer {number}", number == 7 and inference >= 15, inference=inference)
        for inference in range(20)
        for number in range(20)
    ]
    kept, _ = contents(to_html(report_of(rows)))
    assert len(kept) == 50
    assert set(range(300, 320)) | set(range(307, 400, 20)) < set(kept)


def test_an_input_links_to_the_last_layer_of_its_name():
    rows = [off_by("same", 0, inputs=(("same", 0),)) for _ in range(3)]
    kept, _ = contents(to_html(report_of(rows)))
    assert [row["inputs"][0]["id"] for row in kept.values()] == [None, 0, 1]


def test_past_a_gap_the_next_layer_is_not_called_the_culprit():
    image = [np.random.default_rng(0).integers(-99, 99, (1, 48, 48, 3), np.int8)]
    records = records_of(small_network(faulty=True), image)
    lost = "depthwise_2", "depthwise_2/relu"
    html = to_html(armdebug.check(small_network(), [x for x in records if x.name not in lost]))
    assert "seen in <bdi>pointwise_2</bdi>" in html
    assert "among depthwise_2, depthwise_2/relu and pointwise_2." in html


@settings(max_examples=60)
@given(st.data(), array_shapes(min_dims=0, max_dims=5, max_side=7), st.integers(1, 30))
def test_no_picture_loses_the_worst_error(data, shape, cells):
    expected, actual = (data.draw(arrays(np.float32, shape)) for _ in range(2))
    case = row("x", expected, actual)
    content = Pictures(case, report_of([case])).content(cells, 2)
    json.dumps(content, allow_nan=False)
    errors = [
        0 if a == b or (a != a and b != b) else abs(b - a)
        for a, b in zip(expected.ravel().tolist(), actual.ravel().tolist(), strict=True)
    ]
    largest = np.nan_to_num(errors, nan=np.inf, posinf=np.inf).max().clip(max=3e38)
    for packed in content["planes"][0]["error"], content["channels"]["errors"]:
        drawn = np.nan_to_num(np.abs(np.frombuffer(inflated(packed), "<f4")), nan=np.inf)
        np.testing.assert_allclose(drawn.max().clip(max=3e38), largest, rtol=1e-6, atol=2e-45)
    assert sum(content["histogram"]["counts"]) + content["histogram"]["rest"] == expected.size

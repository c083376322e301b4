import math

import numpy as np
import pytest

import armdebug
from armdebug.audit import models
from armdebug.runtimes.litert import LiteRtRunner
from tests.cl.agreement import run as execute
from tests.layers.running import LAYOUTS, assert_rounding, run
from tests.support import shared_model
from tests.support.oracles import litert_outputs, random_inputs
from workloads import Tensor

SETTINGS = {
    "fast": {},
    "few": {"nms_score_threshold": 0.95, "background": 0},
    "none": {"nms_score_threshold": 2.0},
    "keypoints": {"fields": 6},
    "two classes each": {"max_classes_per_detection": 2},
    "regular": {"use_regular_nms": True, "detections_per_class": 4},
    "regular, few": {"use_regular_nms": True, "detections_per_class": 2},
}


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("kind", ["float", "quantized"])
def test_detection_post_process(backend, rng, tmp_path, kind, setting):
    model = models.detection(rng, kind, int(rng.integers(30, 90)), 3, **SETTINGS[setting])
    network = armdebug.load_network(path := model.save(tmp_path / "m.tflite"))
    inputs = random_inputs(network)
    *actual, count = armdebug.Runtime(network, backend).run(inputs).values()
    *expected, expected_count = litert_outputs(path, inputs)
    assert network.layers[-1].name == "DetectionPostProcess:0:0"
    assert count == expected_count
    rows = int(count.item()) * SETTINGS[setting].get("max_classes_per_detection", 1)
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.shape == theirs.shape
        assert_rounding(ours[:, :rows], theirs[:, :rows])  # LiteRT leaves the rest unwritten
        assert not ours[:, rows:].any()


@pytest.mark.parametrize("options", [None, b"\x01\x02\x03", b"\xff" * 40])
def test_damaged_detection_options_are_refused(rng, tmp_path, options):
    model = models.detection(rng, "float", 5, 2)
    model.graph.operators[0].customOptions = options and np.frombuffer(options, np.uint8)
    with pytest.raises(armdebug.Error, match="options are damaged"):
        armdebug.load_network(model.save(tmp_path / "m.tflite"))


@pytest.mark.parametrize("regular_nms", [False, True])
def test_a_score_of_nan_is_never_chosen(backend, regular_nms):
    anchors = np.float32([[1, 1, 2, 2], [5, 5, 2, 2], [9, 9, 2, 2]])
    scores = np.float32([[[np.nan], [0.5], [np.inf]]])
    fields = {"max_detections": 3, "regular_nms": regular_nms}
    boxes, _, best, count = run(
        backend, "DetectionPostProcess", 0 * anchors[None], scores, anchors, **fields
    )
    assert (count, best.tolist()) == (2, [[np.inf, 0.5, 0]])
    assert boxes.tolist() == [[[8, 8, 10, 10], [4, 4, 6, 6], [0, 0, 0, 0]]]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [10, 20, 20, 40, 10, 10, 30, 30]),
        ({"correct_coordinates": True}, [10, 20, 19, 39, 10, 10, 29, 29]),
        ({"weights": (0.5, 1, 1, 1), "clip": 0}, [10, 20, 20, 40, 20, 10, 30, 30]),
        ({"image": (35, 25)}, [10, 20, 20, 34, 10, 10, 24, 30]),
        # The box becomes 5, 10, 9.5, 19.5, which is 5.5 by 10.5 pixels.
        ({"scale": 2, "apply_scale": True}, [10, 20, 21, 41, 10, 9.5, 32, 30.5]),
    ],
)
def test_bounding_box_transform(backend, fields, expected):
    boxes = np.float32([[10, 20, 19, 39]])
    deltas = np.float32([[0, 0, 0, 0, 0.5, -0.5, math.log(2), 0]])
    moved = run(backend, "BoundingBoxTransform", boxes, deltas, **{"image": (99, 99), **fields})
    assert_rounding(moved, [expected])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("clip", [False, True])
def test_prior_box(backend, layout, clip):
    shapes = [(1, *size, 3) if layout == "NHWC" else (1, 3, *size) for size in ((1, 2), (10, 40))]
    fields = {"min_sizes": [4], "max_sizes": [36], "aspect_ratios": [4, 1, 0.25], "clip": clip}
    inputs = [np.zeros(shape, np.float32) for shape in shapes]
    boxes, variances = run(
        backend, "PriorBox", *inputs, variances=[1, 2, 3, 4], layout=layout, **fields
    )
    halves = [(2, 2), (6, 6), (4, 1), (1, 4)]
    expected = np.array([[x - w, 5 - h, x + w, 5 + h] for x in (10, 30) for w, h in halves]) / [
        40,
        10,
        40,
        10,
    ]
    assert_rounding(boxes, (expected.clip(0, 1) if clip else expected).ravel())
    assert variances.tolist() == [1, 2, 3, 4] * 8


def test_a_real_detector_from_the_inputs_that_litert_gave_it(backend):
    network, records = armdebug.load_network(shared_model("traffic_model")), []
    LiteRtRunner(network, records.append).run(random_inputs(network))
    dumped, layer = {(r.name, r.slot): r.data for r in records}, network.layers[-1]
    inputs = [
        Tensor.of(dumped[slot.layer.name, slot.index], slot.info.quantization)
        for slot in layer.inputs
    ]
    results = execute(backend, "DetectionPostProcess", inputs, layer.output_infos, layer.descriptor)
    for slot, result in enumerate(results):
        assert_rounding(result, dumped[layer.name, slot])

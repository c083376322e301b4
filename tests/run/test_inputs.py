import numpy as np
import pytest

from armdebug import Error, Network, Quantization, Runtime
from armdebug.run.inputs import read_inputs


def network_of(dtype="float32", names=("x",)):
    network = Network()
    for name in names:
        quantization = Quantization(1) if dtype == "uint8" else None
        network.output(f"{name} out", network.input(name, (2, 2), dtype, quantization))
    return network


def read(tmp_path, content, dtype="float32"):
    path = tmp_path / "input.txt"
    path.write_bytes(content)
    return read_inputs(network_of(dtype), [path])[0][0]


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize(
    "content",
    [
        b"1 2 3 4",
        b"1,2:3\t4\n",
        b"\xef\xbb\xbf1;2\r\n\r\n3;4\r\n",
        b"Pixels of image 7\n2027 test run\n\n1, 2,\n3, 4,\n",
        b'"1","2"\r"3","4"',
        b"# shape 1 2 2\r\n1|2\r\n3|4",
        b"{{1, 2}, {3, 4}};",
        b"['1', '2', '3', '4']",
        b"y, Float32 : 1 2 3 4 ",
        b"[[1.0, 2e0], [+3, 4.000e+00]]",
    ],
)
def test_text_as_people_save_it(tmp_path, content, dtype):
    values = read(tmp_path, content, dtype)
    assert (values.dtype, values.tolist()) == (dtype, [[1, 2], [3, 4]])


def test_large_integers_stay_exact(tmp_path):
    assert read(tmp_path, b"9007199254740993 0 0 0", "int64")[0, 0] == 2**53 + 1


@pytest.mark.parametrize(
    ("content", "dtype", "reason"),
    [
        (b"", "float32", "0 numbers, but input 'x'"),
        (b"1 2 3", "float32", r"3 numbers, but input 'x', float32 \[2, 2\], takes 4"),
        (b"1,5;2,5\n3,5;4,5", "float32", "write decimals with a point"),
        (b"1 2\n3 four", "float32", "line 2: 'four' is no float32 value"),
        (b"1 2\n(3) 4", "float32", r"line 2: '\(3\)' is no float32 value"),
        (b"NA,2,3,4", "float32", "line 1 is taken for a title, as it holds 'NA'"),
        (b"1 2 3 256", "uint8", "'256' is no uint8 value"),
        (b"\xff\xd8\xff\xe0", "uint8", "neither a .npy file nor UTF-8 text"),
        (b"0 " * 600_000, "uint8", "far too large"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_text_is_refused_by_name(tmp_path, content, dtype, reason):
    with pytest.raises(Error, match=f"input.txt: .*{reason}"):
        read(tmp_path, content, dtype)


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (np.zeros((2, 2), np.uint8), "must be float32, got uint8: for pixels, give --mean"),
        (np.zeros(4, np.float32), r"must have shape \[2, 2\], got \[4\]"),
        (np.array([None]), "not real numbers"),
    ],
)
def test_a_wrong_array_is_refused(tmp_path, array, reason):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(Error, match=f"x.npy: .*{reason}"):
        read_inputs(network_of(), [tmp_path / "x.npy"])


def test_byte_order_and_layout_of_an_array_do_not_matter(tmp_path):
    np.save(tmp_path / "x.npy", np.array([[1, 2], [3, 4]], ">f4", order="F"))
    (inputs,) = read_inputs(network_of(), [tmp_path / "x.npy"])
    assert Runtime(network_of()).run(inputs)["x out"].tolist() == [[1, 2], [3, 4]]


def test_files_go_round_the_inputs_in_the_order_given(tmp_path):
    paths = [tmp_path / f"{n}.txt" for n in range(4)]
    for n, path in enumerate(paths):
        path.write_text(f"{n} " * 4)
    network = network_of(names=("a", "b"))
    inferences = read_inputs(network, paths, order=["b", "a"])
    assert [[x[0, 0] for x in inputs] for inputs in inferences] == [[1, 0], [3, 2]]
    with pytest.raises(Error, match="a file for each of the inputs"):
        read_inputs(network, paths[:3])


def test_a_dump_gives_the_inputs_of_each_inference(tmp_path):
    network = network_of("uint8", names=("a/b", "c"))
    runtime = Runtime(network, debug=tmp_path / "dump")
    for value in (1, 2):
        runtime.run([np.full((2, 2), value, np.uint8), np.full((2, 2), value + 5, np.uint8)])
    inferences = read_inputs(network, [tmp_path / "dump"])
    assert [[x[0, 0] for x in inputs] for inputs in inferences] == [[1, 6], [2, 7]]
    with pytest.raises(Error, match="the dump lacks input 'x'"):
        read_inputs(network_of(), [tmp_path / "dump"])


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [([], "expected 1 inputs"), ({"y": 0}, r"expected inputs \['x'\], got \['y'\]")],
)
def test_the_runtime_refuses_other_inputs(inputs, reason):
    with pytest.raises(Error, match=reason):
        Runtime(network_of()).run(inputs)


def test_records_outlive_the_callers_arrays():
    records, x = [], np.ones((2, 2), np.float32)
    outputs = Runtime(network_of(), debug=records.append).run({"x": x})
    x[:] = outputs["x out"][:] = 0
    assert records[0].data.tolist() == [[1, 1], [1, 1]]

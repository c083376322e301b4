"""Trips to this machine, over ssh and over adb, and the ways in which they go wrong."""

import json
import os
import shlex
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import armdebug
from tests.runtimes import servers
from tests.runtimes.buried import Net, buried, half_pixel_resize
from tests.support import ROOT


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    with servers.sshd(tmp_path_factory.mktemp("sshd")) as device:
        yield device


@pytest.fixture(scope="module")
def adbd(tmp_path_factory):
    with servers.adbd(tmp_path_factory.mktemp("adbd")) as device:
        yield device


def reach(device, monkeypatch):
    monkeypatch.setenv("PATH", f"{device.clients}:{os.environ['PATH']}")
    return ["--on", device.address]


@pytest.fixture(params=["here", "sshd", "adbd"])
def on(request, monkeypatch):
    """The flags that name a device."""
    if request.param == "here":
        return []
    return reach(request.getfixturevalue(request.param), monkeypatch)


def is_alive(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


def trouble(result):
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1), result
    return result.err


@pytest.mark.parametrize("server", ["sshd", "adbd"])
def test_arm_nn_on_the_board(server, request, monkeypatch, cli, tmp_path):
    on = reach(request.getfixturevalue(server), monkeypatch)
    model, data = buried(tmp_path, half_pixel_resize, blocks=1)
    result = cli("check", "-m", model, "-d", *data, "-T", "armnn", *on)
    assert result.status == 1
    assert "Resize:BILINEAR:0:3 is at fault" in result.out


def test_arm64_xnnpack_flushes_denormals_in_float16(sshd, monkeypatch, cli, tmp_path):
    net = Net()
    large = net.op("MUL", [net.x, net.m.constant(np.float32([1000]))], None, "MulOptions")
    weights = np.full((8, 1, 1, 8), 3e-5, np.float32)
    weights[..., 0] = 1e-3
    inputs = [large, net.m.constant(weights), net.m.constant(np.zeros(8, np.float32))]
    last = net.op("CONV_2D", inputs, None, "Conv2DOptions", strideH=1, strideW=1)
    model, data = net.save(tmp_path, last)
    on = reach(sshd, monkeypatch)
    result = cli("check", "-m", model, "-d", *data, "-T", "xnnpack", "--fp16", *on)
    assert (result.status, "6.1e-05" in result.out) == (0, True)


def test_names_stay_text(on, cli, small, app, tmp_path):
    odd = tmp_path / 'it\'s $(echo a) `b`; "c" * \\ é\n!'
    model = small[0].rename(f"{odd}.tflite")
    via = f'sh -c \'printf %s "$0" > "$1"; shift; exec "$@"\' {shlex.join([odd.name, str(odd)])}'
    result = cli("run", "-m", model, "-d", *small[1], "-N", "--via", f"{via} {app()}", *on)
    assert result.status == 0
    assert odd.read_text() == odd.name
    [(_, folder)] = app.runs
    assert not Path(folder).parents[2].exists()


def test_ctrl_c_stops_the_program_and_cleans_up(on, small, app):
    words = ["run", "-m", small[0], "-d", *small[1], "--via", app("--hang"), *on]
    command = [sys.executable, "-m", "armdebug", *words]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True, preexec_fn=heed) as process:
        servers.wait_until(lambda: app.runs, 60)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(30) == 130
    [(pid, folder)] = app.runs
    servers.wait_until(lambda: not is_alive(pid) and not Path(folder).parents[2].exists())


def test_a_hang_is_stopped_and_has_last_words(on, cli, small, tmp_path):
    via = f"sh -c 'sleep 99 & echo $! > {tmp_path}/pid; echo no GPU; wait' {{model}} {{outputs}}"
    result = cli("run", "-m", small[0], "-d", *small[1], "--via", via, "--timeout", 1, *on)
    assert "hung, and was stopped after 1 s (see --timeout): no GPU" in trouble(result)
    servers.wait_until(lambda: not is_alive((tmp_path / "pid").read_text().strip()))


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (
            "echo Error: bad layer; echo bye; kill -SEGV $$",
            "crashed with SIGSEGV: Error: bad layer",
        ),
        ("echo no such operator >&2; exit 3", "cannot run it: no such operator"),
        ("echo done", "it left nothing in {outputs}; it printed: done"),
        ('ln -s /dev/full "$1/../status"', "No space left"),
    ],
)
def test_a_failure_is_one_line(on, cli, small, script, message):
    via = f"sh -c {shlex.quote(script)} {{model}} {{outputs}}"
    assert message in trouble(cli("check", "-m", small[0], "-d", *small[1], "--via", via, *on))


def test_a_missing_program(on, cli, small):
    result = cli("run", "-m", small[0], "-d", *small[1], "--via", "nope {model} {outputs}", *on)
    assert "has no program 'nope' on its PATH" in trouble(result)


def test_a_missing_runtime(sshd, monkeypatch, cli, small):
    on = reach(sshd, monkeypatch)
    result = cli("check", "-m", small[0], "-d", *small[1], "-T", "tflite-micro", *on)
    assert "lacks TFLite Micro (pip install tflite-micro)" in trouble(result)


def test_a_lost_connection(sshd, monkeypatch, cli, small, tmp_path):
    """The client notes its own process, which the program on the device then ends."""
    on = reach(sshd, monkeypatch)
    servers.script(tmp_path / "bin/ssh", f'echo $$ > {tmp_path}/pid; exec {sshd.clients}/ssh "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    via = f"sh -c 'kill -KILL $(cat {tmp_path}/pid); sleep 99' {{model}} {{outputs}}"
    result = cli("check", "-m", small[0], "-d", *small[1], "--via", via, *on)
    assert trouble(result) == f"armdebug: {sshd.address}: the connection was lost\n"


def test_an_unknown_host_key_is_refused(sshd, monkeypatch, cli, small, tmp_path):
    on = reach(sshd, monkeypatch)
    client = f'exec {sshd.clients}/ssh -o UserKnownHostsFile={tmp_path}/none "$@"'
    servers.script(tmp_path / "bin/ssh", client)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    result = cli("check", "-m", small[0], "-d", *small[1], "-T", "armnn", *on)
    assert "Host key verification failed" in trouble(result)


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("ssh://pi", ["pi"]),
        ("ssh://me@Board.local:2222", ["-l", "me", "-p", "2222", "Board.local"]),
        ("ssh://[::1]:22", ["-p", "22", "::1"]),
    ],
)
def test_an_address_becomes_words_of_ssh(address, words):
    assert armdebug.Target("armnn", on=address).shell("")[4:-1] == words


@pytest.mark.parametrize(
    "address", ["pi", "ssh://", "ssh://-oX=y", "ssh://a b", "ssh://h:x", "adb:"]
)
def test_what_is_no_address_is_refused(address):
    with pytest.raises(armdebug.Error, match="--on takes"):
        armdebug.Target("armnn", on=address)


def test_an_audit_reaches_a_device(on, cli, app, tmp_path):
    words = "--ops", "Abs", "--minutes", 0.02, "--json", tmp_path / "audit.json"
    result = cli("audit", "--via", app(), *words, *on)
    assert result.status == 0, result
    assert json.loads((tmp_path / "audit.json").read_text())["totals"]["passed"] > 0

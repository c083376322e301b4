"""A real sshd and a real adbd, each on a loopback, whose sessions have the board's programs.

Both take their keys and settings from a temporary folder, and leave the user's own alone.
"""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support import board, need


@dataclass
class Device:
    #: The value of `--on`.
    address: str
    #: Put this folder first on PATH: it holds the client, with the settings for this server.
    clients: Path


def script(path, line):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def session_environment(folder):
    """On the device, `ExecuteNetwork` and `python3` are the board's."""
    board.need_board()
    script(folder / "programs/python3", f'exec {shlex.quote(str(board.RUN))} python3 "$@"')
    (folder / "device tmp").mkdir()
    return {
        "PATH": f"{folder}/programs:{board.BIN}:/usr/bin:/bin",
        "TMPDIR": str(folder / "device tmp"),
        "HOME": str(folder),
        "ARM_BOARD": str(board.HOME),
        "ARM_GPU": "0",
    }


@contextmanager
def serving(command, log, **options):
    with log.open("wb") as file:
        server = subprocess.Popen(command, stdout=file, stderr=file, **options)
    try:
        yield server
    finally:
        server.terminate()
        server.wait()


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@contextmanager
def sshd(folder):
    program = shutil.which("sshd", path="/usr/sbin")
    need(program and shutil.which("ssh"), "OpenSSH")
    environment = session_environment(folder)
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = " ".join(f'"{name}={value}"' for name, value in environment.items())
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nAuthenticationMethods publickey\n"
        f"PermitUserRC no\nSetEnv {settings}\n"
    )
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "ssh_config").write_text(
        f"IdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n"
        f"UserKnownHostsFile {folder}/known_hosts\nStrictHostKeyChecking yes\n"
    )
    script(folder / "clients/ssh", f'exec {shutil.which("ssh")} -F {folder}/ssh_config "$@"')
    (folder / ".bashrc").write_text("echo Welcome to the board\n")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # as root, sshd insists on this empty folder
    with serving([program, "-Def", folder / "sshd_config"], folder / "log"):
        wait_until(lambda: "Server listening" in (folder / "log").read_text())
        address = f"ssh://{getpass.getuser()}@127.0.0.1:{port}"
        yield Device(address, folder / "clients")


@contextmanager
def adbd(folder):
    """Debian's adbd asks for no key and listens everywhere, so it gets a network of its own."""
    root, adb = board.HOME / "adbd", shutil.which("adb")
    need(root.exists() and adb, "adb and adbd (tests/board/setup)")
    need(not subprocess.run(["unshare", "-rn", "true"]).returncode, "a network namespace")
    environment, libraries = session_environment(folder), root / "usr/lib/x86_64-linux-gnu"
    loader = libraries / "ld-linux-x86-64.so.2", "--preload", root / "no_vsock.so"
    daemon = *loader, "--library-path", f"{libraries}:{libraries}/android", root / "usr/sbin/adbd"
    isolated = "unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"
    environment["PATH"] += ":/usr/sbin"
    with ExitStack() as stack:
        server = stack.enter_context(serving([*isolated, *daemon], folder / "log", env=environment))
        wait_until(lambda: "ld-linux" in Path(f"/proc/{server.pid}/comm").read_text())
        client = folder / "clients/adb"
        script(
            client,
            f"export HOME={folder} ADB_USB=0 ADB_MDNS=0 ADB_EMU=0 ANDROID_ADB_SERVER_PORT=5137\n"
            f'exec nsenter -t {server.pid} -U -n --preserve-credentials {adb} "$@"',
        )
        stack.callback(subprocess.run, [client, "kill-server"], capture_output=True)
        connect = [client, "connect", "127.0.0.1:5555"]
        wait_until(lambda: b"connected" in subprocess.run(connect, capture_output=True).stdout)
        yield Device("adb:127.0.0.1:5555", client.parent)

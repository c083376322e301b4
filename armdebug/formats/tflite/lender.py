"""LiteRT in a process of its own: it trusts a model, and so a damaged one can crash it.

That process runs this file, which therefore imports nothing of ours.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from multiprocessing.connection import Connection, Pipe
from typing import Any


def static_shapes(model: bytes) -> Any:
    """The outputs' shapes, or None if they depend on values. A refusal is a `ValueError`."""
    return _lender(os.getpid()).ask("shapes", model)


def run(model: bytes, arrays: Sequence[Any], *, afresh: bool) -> Any:
    """The outputs. `afresh` takes a new interpreter, as only that starts from a seed again."""
    return _lender(os.getpid()).ask("outputs", model, arrays, afresh)


class _Lender:
    """Our end. The process starts with the first question, and ends when the pipe closes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pipe: Connection | None = None

    def ask(self, *question: object) -> Any:
        with self._lock:
            # After a crash or an interrupt, the pipe is not put back.
            pipe, self._pipe = self._pipe or self._start(), None
            try:
                pipe.send(question)
                answer = pipe.recv()
            except (EOFError, ConnectionError):
                self._process.wait()
                raise ValueError("LiteRT crashed on it") from None
            self._pipe = pipe
        if isinstance(answer, ValueError):
            raise answer
        return answer

    def _start(self) -> Connection:
        ours, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        return ours


@cache
def _lender(pid: int) -> _Lender:
    """One for each of our processes, so that a fork shares no pipe."""
    return _Lender()


def _load(model: bytes) -> Any:
    """With the reference kernels, or the usual ones where there are none."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    for kernels in OpResolverType.BUILTIN_REF, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES:
        with suppress(RuntimeError, ValueError):
            interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
            interpreter.allocate_tensors()
            return interpreter
    raise ValueError("LiteRT cannot load it")


_loaded = lru_cache(maxsize=256)(_load)


def _tensors(interpreter: Any) -> list[Any]:
    return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]


def _shapes(model: bytes) -> Any:
    interpreter = _load(model)
    with suppress(ValueError):  # LiteRT has not made outputs whose shapes depend on values
        return [tensor.shape for tensor in _tensors(interpreter)]
    return None


def _outputs(model: bytes, arrays: Sequence[Any], afresh: bool) -> Any:
    interpreter = _load(model) if afresh else _loaded(model)
    for details, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    return _tensors(interpreter)


def _serve(pipe: Connection) -> None:
    answers: dict[str, Any] = {"shapes": _shapes, "outputs": _outputs}
    while True:  # until the pipe closes
        kind, *arguments = pipe.recv()
        try:
            pipe.send(answers[kind](*arguments))
        except (RuntimeError, ValueError) as error:
            pipe.send(ValueError(" ".join(str(error).split())))


if __name__ == "__main__":
    _serve(Connection(sys.stdin.fileno()))

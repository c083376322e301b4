"""Which dialect a dump is in."""

from armdebug.dumps.dump import Dump
from armdebug.graph.index import NetworkIndex
from armdebug.plugins import load_plugins
from armdebug.runtimes.armnn.delegates import ClassicDelegate, OpaqueDelegate
from armdebug.runtimes.armnn.parser import OwnRuntime, Parser
from armdebug.runtimes.command import OnceEach
from armdebug.runtimes.dialect import Dialect
from armdebug.runtimes.runner import is_runtime, runner_named

#: So many records show the dialect of a longer dump.
_TELLING = 20_000
#: The first that recognises a dump has it.
_DIALECTS: list[Dialect] = [OnceEach(), OwnRuntime(), ClassicDelegate(), OpaqueDelegate(), Parser()]


def register_dialect(dialect: Dialect) -> None:
    """Let `check` and `diff` read the dumps of another runtime.

    `dialect` is asked before those that were registered earlier, and before the built-in ones.
    """
    _DIALECTS.insert(0, dialect)


def dialect_of(dump: Dump, index: NetworkIndex | None = None) -> Dialect:
    """The dialect that a dump's manifest names, else one that recognises it, else the plain one."""
    load_plugins()
    executor = dump.provenance.executor if dump.provenance else None
    if dump.provenance and is_runtime(dump.provenance.executor):
        runner = runner_named(dump.provenance.executor)
        if dump.provenance.fp16 and runner.float16_dialect:
            return runner.float16_dialect
        if runner.dialect:
            return runner.dialect
    for dialect in _DIALECTS:
        if dialect.name == executor:
            return dialect
    if len(dump) > _TELLING:
        dump = dump.with_records(dump.records[:_TELLING])
    return next((dialect for dialect in _DIALECTS if dialect.recognises(dump, index)), Dialect())

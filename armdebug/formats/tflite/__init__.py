"""The `.tflite` format."""

from armdebug.formats.format import Format
from armdebug.formats.tflite.builder import write
from armdebug.formats.tflite.excerpt import excerpt
from armdebug.formats.tflite.instrument import instrument
from armdebug.formats.tflite.reader import open_file
from workloads.ops.window import DataLayout

FORMAT = Format(
    open_file, excerpt, instrument, write, DataLayout.NHWC, reference="tflite", names_nodes=False
)

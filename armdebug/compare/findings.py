"""What a comparison has to say beside its faults. `reports/findings.py` puts each in words."""

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import ClassVar

from armdebug.compare.preprocessing.changes import Change, Mistake
from armdebug.dumps.problems import Problem
from armdebug.dumps.saved.tensors import Assumption
from armdebug.runtimes.dialect import Absence
from workloads.tensor import Shape


class Advice(Enum):
    """The one step to take next."""

    CAPTURE_AGAIN = auto()
    CHECK_EACH_DUMP = auto()
    CHECK_MODEL_FILE = auto()
    DUMP_EVERY_LAYER = auto()
    DUMP_LOSSLESSLY = auto()
    GIVE_INPUTS = auto()
    GIVE_MODEL = auto()
    GUARD_INPUT = auto()
    KEEP_FLOAT32 = auto()
    LEAVE_LAYER_OUT = auto()
    MEASURE_ACCURACY = auto()
    MEND_PREPROCESSING = auto()
    RUN_PRECISELY = auto()
    SAME_INPUTS = auto()
    SEND_REPRODUCER = auto()
    TRY_ANOTHER_BACKEND = auto()


class Unjudged(Enum):
    """Why a tensor that the dump holds has no verdict. With any, the run cannot pass."""

    UNSUPPORTED = auto()
    LACKS_INPUT = auto()
    #: Text cut digits that the result depends on: of large integers, or of terms that cancel.
    LOST_DIGITS = auto()
    #: Its values are too small for the decimals that were printed.
    FEW_DECIMALS = auto()
    #: The layers before it are not in the dump, and their rounding alone could explain its error.
    AFTER_GAP = auto()
    #: A kernel that sums in float16, or is coarse in another way, could be as far off.
    COARSE_KERNEL = auto()


class Note:
    """Something worth saying. Each kind is a frozen dataclass."""


class Doubt(Note):
    """A note that keeps a run from passing."""

    advice: ClassVar[Advice] = Advice.CAPTURE_AGAIN


@dataclass(frozen=True)
class Damaged(Doubt):
    """A cut record or an unfinished run."""

    problem: Problem


@dataclass(frozen=True)
class LacksLayers(Doubt):
    dump: Path
    names: tuple[str, ...]
    #: None for a dump of one inference.
    inference: int | None = None


@dataclass(frozen=True)
class LacksInputs(LacksLayers):
    advice = Advice.GIVE_INPUTS


@dataclass(frozen=True)
class ForeignLayers(Doubt):
    """Records that are named as layers of a model are, but not as those of this one."""

    advice = Advice.CHECK_MODEL_FILE
    dump: Path
    names: tuple[str, ...]


@dataclass(frozen=True)
class ReplayFailed(Doubt):
    advice = Advice.LEAVE_LAYER_OUT
    name: str
    error: str


@dataclass(frozen=True)
class OtherInferenceCount(Doubt):
    dumps: tuple[Path, Path]
    counts: tuple[int, int]


@dataclass(frozen=True)
class Assumed(Note):
    """How saved tensors were read, where their files do not say."""

    dump: Path
    assumption: Assumption


@dataclass(frozen=True)
class ExtraRecords(Note):
    """Records that stand for nothing in the model."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class Borrowed(Note):
    """Layers that we have no workload for, which the model's reference runtime replayed."""

    runtime: str
    names: tuple[str, ...]


@dataclass(frozen=True)
class Drawn(Note):
    """Layers that draw random numbers."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class RanInFloat16(Note):
    #: A layer's name, or the path of a dump of which every layer did.
    subject: str | Path


@dataclass(frozen=True)
class Accelerated(Note):
    """How many layers of a dump ran on an accelerator, and which fell back from it."""

    count: int
    fell_back: tuple[str, ...]
    #: Which dump it is, where there are two.
    dump: Path | None = None


@dataclass(frozen=True)
class Biased(Note):
    """Layers that only a coarse stock kernel explains, each with its mean error in steps."""

    biases: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class UndefinedScales(Note):
    """A layer whose output's whole range is far less than one step of its input."""

    name: str


@dataclass(frozen=True)
class StateRestarts(Note):
    """A recurrent layer starts each inference from zero, as its runtime is known to do."""

    name: str


@dataclass(frozen=True)
class OtherModelFile(Note):
    """The manifest names a file that is not the model at hand, or that is gone."""

    dump: Path
    model: str
    is_gone: bool = False


@dataclass(frozen=True)
class ModelNotUsed(Note):
    error: str


@dataclass(frozen=True)
class InputAssumed(Note):
    """One of two dumps lacks an input, and is taken to have had the other's."""

    dump: Path
    name: str


@dataclass(frozen=True)
class OtherInput(Note):
    """An input that is not the one given, or the other run's."""

    name: str
    inference: int
    #: What makes it of that one. There is nothing if no known change does.
    changes: tuple[Change, ...]

    @property
    def is_harmless(self) -> bool:
        return self.changes == (Mistake.OTHER_FILTER,)


@dataclass(frozen=True)
class ConstantInput(Note):
    name: str
    value: float


@dataclass(frozen=True)
class NarrowInput(Note):
    """A quantized input whose values fill little of its range."""

    name: str
    values: tuple[float, float]
    range: tuple[float, float]


@dataclass(frozen=True)
class NonFiniteInput(Note):
    name: str
    inference: int
    index: Shape


@dataclass(frozen=True)
class NonFiniteLater(Note):
    """A correct layer makes NaN or Inf of what an earlier fault gave it."""

    name: str


@dataclass(frozen=True)
class BeyondFloat16(Note):
    """The layers of a float32 run that would overflow float16, each with its largest value."""

    peaks: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Amplified(Note):
    """Rounding that began in `origin` grows in `name`, from one size to another."""

    origin: str
    name: str
    sizes: tuple[float, float]
    #: Whether the sizes are quantization steps, and not shares of the tensors' ranges.
    in_steps: bool


@dataclass(frozen=True)
class Unrepeatable(Note):
    """Two inferences had equal inputs, and first differ in this layer."""

    name: str
    inferences: tuple[int, int]


@dataclass(frozen=True)
class QuantizationNoise(Note):
    """Between a float run and a quantized one: the layer that adds the most error."""

    name: str
    #: Its own SQNR, and the median layer's.
    sqnr: float
    usual_sqnr: float
    #: If it stands out: what its results span before they are stored, and what it can store.
    values: tuple[float, float] | None = None
    range: tuple[float, float] | None = None


@dataclass(frozen=True)
class SharedFault(Note):
    """Two runs depart from the model alike, which is no difference between them."""

    name: str


@dataclass(frozen=True)
class OnlyIn(Note):
    dump: Path


@dataclass(frozen=True)
class OtherShapes(Note):
    shapes: tuple[Shape, Shape]


class Remark(Enum):
    """The notes that have nothing to add to their kind."""

    #: Tensors print alike, but their checksums differ.
    BEYOND_DIGITS = auto()
    #: One run is quantized and the other is not, or not alike.
    REAL_VALUES = auto()
    LOOKS_QUANTIZED = auto()
    TRANSPOSE_MOVED = auto()
    FLOAT16_WEIGHTS = auto()
    BFLOAT16_PRODUCTS = auto()
    FLUSHED_DENORMALS = auto()
    #: The layer draws random numbers, so its tensor is taken as the dump has it.
    RANDOM = auto()


Finding = Note | Remark | Unjudged | Absence

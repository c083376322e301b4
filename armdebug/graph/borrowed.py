"""Layers for the nodes that we have no workload for. The model's reference runtime runs them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from workloads.errors import InvalidArgumentError, require
from workloads.ops import Descriptor, Operator
from workloads.ops.traits import Trait
from workloads.reference.coding import decode, encode
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array, Domain, TensorInfo


@dataclass(frozen=True, eq=False)
class BorrowedKernel:
    """One node, loaded in another runtime for inputs of one set of types and shapes."""

    #: That runtime's name for people.
    runtime: str
    #: From stored inputs to stored outputs. What the runtime refuses is a `ValueError`.
    run: Callable[[Sequence[Array]], list[Array]] = field(repr=False)
    inputs: Sequence[TensorInfo] = field(repr=False)
    outputs: Sequence[TensorInfo] = field(repr=False)
    #: Whether the node draws random numbers. `run` draws the same ones each time.
    is_random: bool = False


@dataclass(frozen=True)
class BorrowedDescriptor(Descriptor):
    kernel: BorrowedKernel

    @property
    def traits(self) -> Trait:
        traits = Trait.RANDOM if self.kernel.is_random else Trait.NONE
        # Integers that come from real numbers are likely to be choices, as of the best boxes.
        takes_reals = any(info.domain in Domain.REAL for info in self.kernel.inputs)
        if takes_reals and any(info.domain not in Domain.REAL for info in self.kernel.outputs):
            traits |= Trait.RANKS
        return traits


def _rule(
    d: BorrowedDescriptor, input: TensorInfo | None = None, *others: TensorInfo
) -> Sequence[TensorInfo]:
    given = [(info.shape, info.dtype) for info in (input, *others) if info]
    loaded = [(info.shape, info.dtype) for info in d.kernel.inputs]
    require(given == loaded, "the node was loaded for other inputs")
    return d.kernel.outputs


#: It is not in the registry, as only a model file can give a layer its kernel.
BORROWED = Operator("Borrowed", "borrowed", _rule, BorrowedDescriptor, Domain.ANY)


class RefBorrowedWorkload(RefWorkload[BorrowedDescriptor], operator=BORROWED):
    def compute(self, *inputs: Array) -> list[Array]:
        kernel = self.descriptor.kernel
        try:
            results = kernel.run([encode(x, self.input_info(n)) for n, x in enumerate(inputs)])
        except ValueError as error:
            raise InvalidArgumentError(f"{kernel.runtime} cannot run it: {error}") from None
        pairs = list(zip(results, self.output_infos, strict=True))
        for result, info in pairs:
            require(
                result.size == info.size,
                f"{kernel.runtime} gave the shape {list(result.shape)}, not {list(info.shape)}",
            )
        return [decode(result.reshape(info.shape), info) for result, info in pairs]


def lender(descriptor: Descriptor) -> str | None:
    """The runtime that runs a layer with this descriptor, if it is not one of our backends."""
    return descriptor.kernel.runtime if isinstance(descriptor, BorrowedDescriptor) else None

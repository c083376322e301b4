"""A step of a workload's plan: a kernel that is not built yet, and so can still be fused."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from string import ascii_lowercase

import numpy as np

from workloads.cl.arguments import activation_literal
from workloads.cl.view import View
from workloads.ops.activation import ActivationDescriptor
from workloads.tensor import DataType, Tensor


@dataclass(eq=False)
class Stage:
    """A formula at each element. Its operands have the shape of its step's output."""

    formula: str
    operands: list[View]
    activation: ActivationDescriptor | None = None
    #: The tensor that the result so far was meant for. Operands on it take that result instead.
    source: Tensor | None = None


@dataclass(eq=False)
class Step:
    """`build(step)` adds the launches. Until then, each view may move to other memory."""

    build: Callable[["Step"], None]
    #: A step with none may write any of its `fixed` tensors that is not its workload's input.
    output: View | None = None
    inputs: list[View] = field(default_factory=list)
    #: The tensors that it takes as they are.
    fixed: list[Tensor] = field(default_factory=list)
    #: What is done to each result before it is stored, or `None` if the kernel takes no stages.
    #: A step with no inputs is an elementwise one, and its first stage makes the results.
    stages: list[Stage] | None = None

    @property
    def is_elementwise(self) -> bool:
        return bool(self.stages) and not self.inputs

    def operand_lists(self) -> list[list[View]]:
        return [self.inputs, *(stage.operands for stage in self.stages or ())]

    def views(self) -> list[View]:
        """The views that it reads from memory."""
        passed_on = {stage.source for stage in self.stages or ()}
        return [v for views in self.operand_lists() for v in views if v.tensor not in passed_on]

    def tensors(self) -> list[Tensor]:
        written = [self.output.tensor] if self.output else []
        return [*written, *self.fixed, *(view.tensor for view in self.views())]


def tensors_in(value: object) -> Iterator[Tensor]:
    """The tensors among a kernel's arguments, however deep."""
    if isinstance(value, Tensor | View):
        yield View.of(value).tensor
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)


def compile_stages(stages: list[Stage] | None) -> tuple[dict[str, object], list[View]]:
    """The define that `stages.cl` takes, and the `extras` that it reads."""
    results: dict[Tensor | None, str] = {}
    extras: list[View] = []

    def operand(view: View) -> str:
        if view.tensor in results:
            return results[view.tensor]
        if view.tensor.constant and view.info.size == 1 and view.info.dtype is DataType.FLOAT32:
            return f"as_float({view.tensor.data.view(np.uint32).item()}u)"
        extras.append(view)
        return f"EXTRA({len(extras) - 1})"

    statements = []
    for number, stage in enumerate(stages or ()):
        results[stage.source] = f"result{number}"
        names = zip(ascii_lowercase, map(operand, stage.operands), strict=False)
        statements.append(
            f"const float result{number} = value; "
            f"{{ const float {', '.join(f'{name} = {text}' for name, text in names)}; "
            f"value = activate({activation_literal(stage.activation)}, {stage.formula}); }}"
        )
    return {"STAGES": " ".join(statements)} if statements else {}, extras

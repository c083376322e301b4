"""Matrix products."""

from workloads.cl.view import View
from workloads.cl.weighted import WeightedWorkload
from workloads.ops.matrix import BatchMatMulDescriptor, FullyConnectedDescriptor


class ClFullyConnectedWorkload(
    WeightedWorkload[FullyConnectedDescriptor], operator="FullyConnected"
):
    def plan(self) -> None:
        weights, activation = self.input(1), self.descriptor.activation
        rows = View.of(self.input(0)).reshape((-1, weights.info.shape[1]))
        self.multiply(self.outputs[0], rows, weights, transposed, self.bias, activation)


class ClBatchMatMulWorkload(WeightedWorkload[BatchMatMulDescriptor], operator="BatchMatMul"):
    def plan(self) -> None:
        self.multiply_matrices(self.descriptor)

    def multiply_matrices(self, d: BatchMatMulDescriptor) -> None:
        output, left = self.outputs[0], View.of(self.input(0))
        left = transposed(left) if d.adjoint_x else left
        left = left.broadcast_to((*output.info.shape[:-1], left.shape[-1]))

        def arrange(right: View) -> View:
            right = right[(None,) * (output.info.rank - len(right.shape))]
            while right.shape[-3:-2] == (1,):  # matrices that share a right side are just more rows
                right = right[..., 0, :, :]
            return transposed(right) if d.adjoint_y else right

        self.multiply(output, left, self.input(1), arrange)


def transposed(matrices: View) -> View:
    return matrices.move_axis(-1, -2)

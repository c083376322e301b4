"""ONNX Runtime as the oracle of operators that TFLite lacks."""

import numpy as np


def onnx_node(kind, *constants, outputs=1, opset=21, **attributes):
    """A function of the node's first inputs. `constants` are the rest, `None` if left out."""

    def run(*arrays):
        import onnxruntime
        from onnx import helper, numpy_helper

        named = {f"x{n}": x for n, x in enumerate((*arrays, *constants))}
        sources = ["" if x is None else name for name, x in named.items()]
        results = [f"y{n}" for n in range(outputs)]
        graph = helper.make_graph(
            [helper.make_node(kind, sources, results, **attributes)],
            "node",
            [],
            [helper.make_empty_tensor_value_info(name) for name in results],
            [numpy_helper.from_array(np.asarray(named[name]), name) for name in sources if name],
        )
        versions = [helper.make_opsetid("", opset)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=10)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {})

    return run

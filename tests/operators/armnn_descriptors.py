"""Our descriptors in the terms of Arm NN's Python API, whose enums are numbers."""

from workloads.ops.activation import ActivationFunction

_UNARY = ["Abs", "Exp", "Sqrt", "Rsqrt", "Neg"]
_COMPARISONS = ["Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "NotEqual"]


def _layout(d):
    return {"DataLayout": 1 if d.layout == "NCHW" else 2}


def _window(d):
    (top, bottom), (left, right) = d.padding
    sides = {"PadTop": top, "PadBottom": bottom, "PadLeft": left, "PadRight": right}
    return {"StrideY": d.stride[0], "StrideX": d.stride[1], **sides, **_layout(d)}


def _convolution(d):
    dilation = {"DilationY": d.dilation[0], "DilationX": d.dilation[1]}
    return d.groups == 1 and not d.activation and {"BiasEnabled": True, **dilation, **_window(d)}


def _pooling(d):
    kind = {"PoolType": ["Max", "Average", "L2"].index(d.algorithm)}
    sizes = {"PoolHeight": d.size[0], "PoolWidth": d.size[1]}
    return {"PaddingMethod": int(not d.count_padding), **kind, **sizes, **_window(d)}


def _resize(d):
    flags = {"AlignCorners": d.coordinates == "align_corners"}
    flags["HalfPixelCenters"] = "half_pixel" in d.coordinates
    sizes = {"TargetHeight": d.sizes[0], "TargetWidth": d.sizes[1]}
    return not d.scales and {"Method": int(d.method != "Bilinear"), **flags, **sizes, **_layout(d)}


def _normalization(d):
    terms = {"Alpha": d.alpha, "Beta": d.beta, "K": d.k, "NormSize": d.size}
    return {"NormChannelType": int(d.within_channel), **terms, **_layout(d)}


def _activation(d):
    number = list(ActivationFunction).index(d.function)
    return number <= 11 and {"Function": number, "A": d.a, "B": d.b}


def _depth(d):
    return d.order == "DCR" and {"BlockSize": d.block, **_layout(d)}


def _operations(layer, names):
    return {name: (layer, layer, lambda _, n=n: {"Operation": n}) for n, name in enumerate(names)}


#: For each operator: Arm NN's layer, its descriptor, and the fields of that, or false for
#: parameters that Arm NN lacks.
LAYERS = {
    **_operations("ElementwiseUnary", _UNARY),
    **_operations("Comparison", _COMPARISONS),
    **{name: (name, None, lambda _: True) for name in ("Floor", "Prelu")},
    **{
        name: (name, name, fields)
        for name, fields in {
            "Activation": _activation,
            "ArgMinMax": lambda d: (
                not d.last and {"Axis": d.axis, "Function": int(d.function == "Max")}
            ),
            "BatchNormalization": lambda d: {"Eps": d.epsilon, **_layout(d)},
            "InstanceNormalization": lambda d: {"Eps": d.epsilon, **_layout(d)},
            "L2Normalization": lambda d: {"Eps": d.epsilon, **_layout(d)},
            "Normalization": _normalization,
            "Softmax": lambda d: {"Axis": d.axis, "Beta": d.beta},
            "Permute": lambda d: {"DimMappings": d.axes},
            "Gather": lambda d: d.axis == 0 and {"Axis": 0},
            "DepthToSpace": _depth,
            "SpaceToDepth": _depth,
            "SpaceToBatchNd": lambda d: {"BlockShape": d.block, "PadList": d.padding, **_layout(d)},
            "BatchToSpaceNd": lambda d: {"BlockShape": d.block, "Crops": d.padding, **_layout(d)},
            "Resize": _resize,
            "Convolution2d": _convolution,
            "Pooling2d": _pooling,
        }.items()
    },
    "LogSoftmax": ("LogSoftmax", "Softmax", lambda d: {"Axis": d.axis, "Beta": d.beta}),
}

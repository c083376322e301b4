"""What is true of which operators, so that code elsewhere need not know any by name."""

from enum import Flag, auto


class Trait(Flag):
    """An operator's row gives its traits. Its descriptor adds those that depend on parameters."""

    NONE = 0

    # How the results are rounded.
    #: Each output is an input value or a constant, so nothing is rounded. `Kind.MOVE` implies it.
    PICKS = auto()
    #: The stored integers pass through as they are, whatever they stand for.
    KEEPS_BYTES = auto()
    #: A pointwise function of one or two correctly rounded operations, with no table or series.
    PLAIN = auto()
    #: A sum whose integer kernels round more than once on the way.
    STAGED = auto()
    #: A sum whose integer kernels divide by a count, and so need no fixed-point multiplier.
    POOLS = auto()
    #: Each output lies between inputs, at a coordinate that kernels round. The descriptor has
    #: `axes_of`, `sizes` and `strides`.
    INTERPOLATES = auto()

    # How an error in an input reaches the results.
    #: The results move no further than the inputs did.
    KEEPS_ERRORS = auto()
    #: Two inputs are multiplied, and so are their scales.
    MULTIPLIES = auto()
    #: The input is multiplied by itself.
    SQUARES = auto()
    #: A wave, whose extremes can lie inside an interval of inputs.
    PERIODIC = auto()
    #: No correct kernel turns a NaN into a number, as one that compares values can.
    PASSES_NAN = auto()
    #: It makes NaN of ordinary numbers, which an activation that is fused into it would hide.
    DIVIDES = auto()
    #: It sorts or selects by value, so the least change of an input can give another result.
    RANKS = auto()

    # What the outputs mean.
    #: They are drawn at random, so that no replay can tell what they should be.
    RANDOM = auto()
    #: An integer output holds indices along the descriptor's `axis`; of equal values, any will do.
    GIVES_INDICES = auto()
    #: The last output counts the rows of the others that are in use.
    COUNTS_ROWS = auto()
    #: It is an activation function, and its descriptor could be fused into another layer.
    ACTIVATES = auto()
    #: The output is the input with its axes in another order, as the descriptor's `view` gives it.
    TRANSPOSES = auto()

    # How it is built, which says what mistakes a kernel can make.
    #: It is a plain sum of its inputs, or of the values along some axes.
    ADDS = auto()
    #: It takes its second input from its first.
    SUBTRACTS = auto()
    #: It subtracts the largest value along its descriptor's `axis` from the others.
    SUBTRACTS_MAXIMUM = auto()
    #: It divides a sum by the number of its terms.
    AVERAGES = auto()
    #: Each output is the largest value in a window.
    TAKES_MAXIMUM = auto()
    #: It folds away the axes that its descriptor's `axes_of` gives.
    REDUCES = auto()
    #: A window slides over an image, and the descriptor is a `Window`.
    SLIDES = auto()
    #: Each output channel reads one input channel. The weights have those channels last.
    DEPTHWISE = auto()
    #: Each output is a row of the input times a row of the weights.
    DENSE = auto()
    #: The descriptor has a `begin`, an `end` and a `stride` for each axis.
    SLICES = auto()
    #: Its `weights` are bytes, which its `scales` and a `BlocksDescriptor` turn into real numbers.
    UNPACKS = auto()
    #: It weighs values by how well keys match a query. The descriptor is an `AttentionDescriptor`.
    ATTENDS = auto()
    #: It changes only the shape.
    RESHAPES = auto()

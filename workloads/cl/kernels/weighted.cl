// What matrix products and convolutions share: their arithmetic, and turning a sum into an output.
//
// Products are formed as FACTOR and added up as SUM. IS_EXACT says that both hold whole numbers,
// which count quantization steps.

#include "stages.cl"

typedef FACTOR factor;
typedef SUM sum;

INLINE factor load_factor(Tensor tensor, int index) {
#if IS_EXACT
    return (factor)load_integer(tensor, index) - (factor)tensor.offset;
#else
    return load(tensor, index);
#endif
}

typedef struct {
    Axes channel_strides;  // from a place in the output to an index into the bias and the tables
    TYPED bool adjacent;   // the innermost of those strides is 1
    Tensor bias;
    // Either real arithmetic, with the value of one step of the sum for each channel...
    global const float *scales;
    Activation activation;
    // ...or fixed point, with a Q31 multiplier and a right shift for each.
    TYPED bool fixed_point;
    TYPED bool roomy;  // no sum, with its bias, reaches 2^29
    global const int *multipliers;
    global const int *shifts;
    VARYING int offset;
    VARYING int low;
    VARYING int high;
} Epilogue;

INLINE int channel_at(Epilogue epilogue, Axes place) {
    const Axes steps = place * epilogue.channel_strides;
    return sum4(steps.lo + steps.hi);
}

// Divides by a power of two, and rounds ties away from zero.
#define SHIFT_RIGHT(x, shift) (((x) + max((int)(1u << (shift) >> 1) - ((x) < 0), 0)) >> (shift))

// As in the Compute Library, it rounds twice: ties up in the product, and then in the shift.
INLINE int requantize(Epilogue epilogue, int total, int channel) {
    const int bias = epilogue.bias.type == ABSENT ? 0 : ELEMENT(int, epilogue.bias, channel);
    const long multiplier = epilogue.multipliers[channel];
    const int shift = epilogue.shifts[channel], low = epilogue.low, high = epilogue.high;
    if (epilogue.roomy) {  // the same steps from a product's upper half, twice as fast in vectors
        const int product = ((int)(4 * (total + bias) * multiplier >> 32) + 1) >> 1;
        return min(max(SHIFT_RIGHT(product, shift), low), high) + epilogue.offset;
    }
    const long product = (((long)total + bias) * multiplier + (1 << 30)) >> 31;
    return min(max(SHIFT_RIGHT(product, shift), (long)low), (long)high) + epilogue.offset;
}

// `place` matters only to fused stages.
INLINE float real_result(Epilogue epilogue, const View *extras, Axes place, sum total,
                         int channel) {
    const float value = IS_EXACT ? total * epilogue.scales[channel] : total;
    const float bias = epilogue.bias.type == ABSENT ? 0 : load(epilogue.bias, channel);
    return apply_stages(activate(epilogue.activation, value + bias), extras, place);
}

INLINE void finish(Epilogue epilogue, const View *extras, Axes place, Tensor output, int index,
                   sum total, int channel) {
    if (IS_EXACT && !output.quantized) {
        store_integer(output, index, total);
    } else if (IS_EXACT && epilogue.fixed_point) {
        store_integer(output, index, requantize(epilogue, total, channel));
    } else {
        store(output, index, real_result(epilogue, extras, place, total, channel));
    }
}

// Finishes `count` outputs along the innermost axis, from the one at `index` on.
INLINE void finish_run(Epilogue epilogue, const View *extras, Axes place, View output, int index,
                       int channel, const sum *totals, int count) {
    const int step = epilogue.adjacent ? 1 : epilogue.channel_strides.s7;
    VECTORISED for (int n = 0; n < count; n++) {
        const int at = index + n * innermost_stride(output);
        finish(epilogue, extras, place + ALONG_INNERMOST(n), output.tensor, at, totals[n],
               channel + n * step);
    }
}

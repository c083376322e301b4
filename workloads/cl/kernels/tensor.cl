// What every program starts with: tensors, and reading and writing their elements.
//
// A KERNEL is an ordinary function, which a generated entry point calls with the values that Python
// gave for its parameters' names. Work-items past the count asked for never reach it. An integer
// parameter, or field of a struct, is a constant in builds for one shape, unless marked:
#define FIXED    // a constant in every build
#define TYPED    // a constant in builds for one combination of data types, too
#define VARYING  // a constant only if 0 or 1, as floats are, so that more layers share a program

#define INLINE static inline __attribute__((always_inline))
#define KERNEL INLINE void

#define DIVIDE_UP(a, b) (((a) + (b) - 1) / (b))
#define PASTE(a, b) a##b
#define VECTOR(type, width) PASTE(type, width)
#define CONVERT(type, width) VECTOR(VECTOR(convert_, type), width)

// Hints for loops. Left alone, a CPU's compiler takes 32 elements a turn, and the rest one by one.
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#if defined(__x86_64__) || defined(__aarch64__)
#define VECTORISED _Pragma("clang loop vectorize(assume_safety) vectorize_width(8) interleave_count(1)")
#else
#define VECTORISED
#endif

// A number for each axis, the innermost in s7. Axes that a tensor lacks hold 0, or 1 in a Shape.
typedef int8 Axes;
typedef int8 Shape;
#define ALONG_INNERMOST(n) ((Axes)(0, 0, 0, 0, 0, 0, 0, n))

typedef struct {
    global uchar *data;
    TYPED int type;  // the name of a DataType, or ABSENT for an optional tensor that was not given
    TYPED bool quantized;
    float scale;
    float inverse_scale;
    float offset;
} Tensor;

#define ELEMENT(type, tensor, index) ((global type *)(tensor).data)[index]

// The stored number of an integer or boolean tensor.
INLINE long load_integer(Tensor tensor, int index) {
    switch (tensor.type) {
    case INT8: return ELEMENT(char, tensor, index);
    case INT16: return ELEMENT(short, tensor, index);
    case INT32: return ELEMENT(int, tensor, index);
    case INT64: return ELEMENT(long, tensor, index);
    default: return ELEMENT(uchar, tensor, index);
    }
}

// Wraps around.
INLINE void store_integer(Tensor tensor, int index, long value) {
    switch (tensor.type) {
    case BOOLEAN: ELEMENT(uchar, tensor, index) = value != 0; break;
    case INT16: ELEMENT(short, tensor, index) = value; break;
    case INT32: ELEMENT(int, tensor, index) = value; break;
    case INT64: ELEMENT(long, tensor, index) = value; break;
    default: ELEMENT(uchar, tensor, index) = value;
    }
}

INLINE float dequantize(Tensor tensor, float stored) {
    return (stored - tensor.offset) * tensor.scale;
}

// The real value of an element of any type.
INLINE float load(Tensor tensor, int index) {
    switch (tensor.type) {
    case FLOAT32: return ELEMENT(float, tensor, index);
    case FLOAT16: return vload_half(index, (global half *)tensor.data);
    case BFLOAT16: return as_float((uint)ELEMENT(ushort, tensor, index) << 16);
    default: return dequantize(tensor, load_integer(tensor, index));
    }
}

INLINE ushort to_bfloat16(float value) {
    const uint bits = as_uint(value);
    const uint nearest_even = bits + 0x7fff + (bits >> 16 & 1);
    return (value == value ? nearest_even : bits | 0x400000) >> 16;
}

// Rounds ties to even, for up to 16 bits. The addition pushes the fraction out of the mantissa,
// which is several times faster than a conversion on CPUs and GPUs alike.
INLINE int round_within(float value, float low, float high) {
    value = value > low ? value : low;
    value = value < high ? value : high;
    return as_int(value + 0x1.8p23f) - as_int(0x1.8p23f);
}

// Integers saturate, and take NaN as 0. Plain ones truncate. Quantized ones round ties to even
// after the offset is added, as the Compute Library does.
INLINE long to_integer(Tensor tensor, float value) {
    value = value == value ? value : 0;
    value = tensor.quantized ? value * tensor.inverse_scale + tensor.offset : trunc(value);
    switch (tensor.type) {
    case UINT8: return round_within(value, 0, UCHAR_MAX);
    case INT8: return round_within(value, SCHAR_MIN, SCHAR_MAX);
    case INT16: return round_within(value, SHRT_MIN, SHRT_MAX);
    case INT32: return value >= 0x1p31f ? INT_MAX : (int)rint(fmax(value, -0x1p31f));
    default: return value >= 0x1p63f ? LONG_MAX : (long)rint(fmax(value, -0x1p63f));
    }
}

// Stores a real value as any type.
INLINE void store(Tensor tensor, int index, float value) {
    switch (tensor.type) {
    case FLOAT32: ELEMENT(float, tensor, index) = value; break;
    case FLOAT16: vstore_half_rte(value, index, (global half *)tensor.data); break;
    case BFLOAT16: ELEMENT(ushort, tensor, index) = to_bfloat16(value); break;
    case BOOLEAN: ELEMENT(uchar, tensor, index) = value != 0; break;
    default: store_integer(tensor, index, to_integer(tensor, value));
    }
}

// Copies an element between tensors of one type: bit for bit, unless it has to be requantized.
INLINE void move(Tensor output, int to, Tensor input, int from) {
    if (input.quantized && (input.scale != output.scale || input.offset != output.offset)) {
        store(output, to, load(input, from));
        return;
    }
    if (input.type == FLOAT32) input.type = output.type = INT32;
    if (input.type == FLOAT16 || input.type == BFLOAT16) input.type = output.type = INT16;
    store_integer(output, to, load_integer(input, from));
}

// Takes the place along the innermost axis, of `size`, off a flat index.
INLINE int peel(int *index, int size) {
    const uint whole = *index;
    *index = size == 1 ? whole : whole / size;
    return whole - *index * size;
}

// The place of the element at a flat index.
INLINE Axes unravel(int index, Shape shape) {
    Axes place;
    place.s7 = peel(&index, shape.s7);
    place.s6 = peel(&index, shape.s6);
    place.s5 = peel(&index, shape.s5);
    place.s4 = peel(&index, shape.s4);
    place.s3 = peel(&index, shape.s3);
    place.s2 = peel(&index, shape.s2);
    place.s1 = peel(&index, shape.s1);
    place.s0 = peel(&index, shape.s0);
    return place;
}

INLINE int sum4(int4 terms) { return terms.x + terms.y + terms.z + terms.w; }

// Some of a tensor's elements, in some order.
typedef struct {
    Tensor tensor;
    VARYING int start;
    Axes strides;
    TYPED bool dense;     // the innermost stride is 1
    TYPED bool repeated;  // the innermost stride is 0
    bool aligned;         // dense, and made of whole groups of four that can be moved as one
} View;

INLINE int innermost_stride(View view) {
    return view.dense ? 1 : view.repeated ? 0 : view.strides.s7;
}

// The index, in the view's tensor, of the element at `place`.
INLINE int index_of(View view, Axes place) {
    const Axes steps = place * view.strides;
    return view.start + sum4(steps.lo + steps.hi);
}

// Where a kernel reports a bad value in its data, such as an index that is out of range.
typedef global int *Guard;

INLINE void report(Guard guard, long value) {
    atomic_or(&guard[0], 1);
    atomic_max(&guard[1], convert_int_sat(value));
}

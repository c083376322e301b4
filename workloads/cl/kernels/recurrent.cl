// The time steps of RNN and LSTM. A work-group runs all the steps of one row of the batch.
// Weights are float32, with a row for each sum.

#include "activation.cl"

// The work-items take turns at each `i` below `count`. On a CPU there is only one.
#define SHARE(i, count) for (int i = get_local_id(0); i < (count); i += get_local_size(0))

typedef struct {
    int steps;
    View sums;    // [step, row, sum]: the weighted input, to which a step adds the rest
    View result;  // [step, row, width]
    int width;
    Tensor state;         // the output state, rounded if it is quantized
    global float *reals;  // and as the products read it
    global float *weights;
    global float *products;  // in place of `weights`, for a single step: the weighted state
    int sum_count;
    global float *bias;
    Activation function;
    float gate_limit;
} Sequence;

INLINE float clip(float x, float limit) {
    return !limit ? x : x > limit ? limit : x < -limit ? -limit : x;
}

INLINE float inner(global const float *a, global const float *b, int count) {
    float16 parts = 0;
    int i = 0;
    for (; i + 32 <= count; i += 32) {
        parts += vload16(0, a + i) * vload16(0, b + i) + vload16(1, a + i) * vload16(1, b + i);
    }
    const float8 halves = parts.lo + parts.hi;
    float total = dot(halves.lo + halves.hi, (float4)(1));
    for (; i < count; i++) total += a[i] * b[i];
    return total;
}

// A CPU's compiler will not vectorise `exp` and `tanh` by itself.
INLINE void activate_all(Activation f, global float *x, int count) {
    const int whole = f.function == SIGMOID || f.function == TANH ? count / 8 : 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    SHARE(i, whole) {
        const float8 v = vload8(i, x);
        vstore8(f.function == TANH ? f.a * tanh(f.b * v) : 1 / (1 + exp(-v)), i, x);
    }
    SHARE(i, count - 8 * whole) x[8 * whole + i] = activate(f, x[8 * whole + i]);
    barrier(CLK_GLOBAL_MEM_FENCE);
}

INLINE int at(View view, int step) {
    return view.start + step * view.strides.s5 + get_group_id(0) * view.strides.s6;
}

INLINE global float *sums_of(Sequence s, int step) {
    return &ELEMENT(float, s.sums.tensor, at(s.sums, step));
}

INLINE void begin_step(Sequence s) {
    const int first = get_group_id(0) * s.width;
    barrier(CLK_GLOBAL_MEM_FENCE);
    SHARE(i, s.width) s.reals[first + i] = load(s.state, first + i);
    barrier(CLK_GLOBAL_MEM_FENCE);
}

INLINE float weighted_state(Sequence s, int sum) {
    if (s.products) return s.products[get_group_id(0) * s.sum_count + sum];
    return inner(s.weights + sum * s.width, s.reals + get_group_id(0) * s.width, s.width);
}

INLINE void give(Sequence s, int step, int i, float value) {
    store(s.state, get_group_id(0) * s.width + i, value);
    store(s.result.tensor, at(s.result, step) + i, value);
}

KERNEL rnn(Sequence s) {
    for (int step = 0; step < s.steps; step++) {
        global float *sums = sums_of(s, step);
        begin_step(s);
        SHARE(i, s.width) {
            sums[i] = clip(sums[i] + (s.bias ? s.bias[i] : 0) + weighted_state(s, i), s.gate_limit);
        }
        activate_all(s.function, sums, s.width);
        SHARE(i, s.width) give(s, step, i, sums[i]);
    }
}

typedef struct {
    int first;     // of its sums, or negative for the input gate of CIFG
    int peephole;  // the first of its peephole weights, or negative
    float limit;   // where its sum saturates
} Gate;

typedef struct {
    int units;
    Tensor cell;
    float cell_clip;
    global float *peephole;
    global float *norm;
    float norm_epsilon;
} Cells;

// Every work-item finds the mean and variance for itself.
INLINE void normalize_gate(global float *sums, global float *norm, global float *bias, Cells c) {
    const int count = norm ? c.units : 0;
    float mean = 0, variance = 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (int i = 0; i < count; i++) mean += sums[i];
    mean /= count;
    for (int i = 0; i < count; i++) variance += (sums[i] - mean) * (sums[i] - mean);
    const float factor = rsqrt(variance / count + c.norm_epsilon);
    barrier(CLK_GLOBAL_MEM_FENCE);
    SHARE(i, count) sums[i] = (sums[i] - mean) * factor * norm[i] + (bias ? bias[i] : 0);
}

// Leaves the gate's values in place of its sums.
INLINE void open_gate(Sequence s, int step, Cells c, Gate gate, Activation function) {
    global float *sums = sums_of(s, step) + max(gate.first, 0);
    global float *bias = s.bias ? s.bias + gate.first : 0;
    if (gate.first < 0) c.units = 0;
    SHARE(i, c.units) {
        const float input = clip(sums[i] + (bias && !c.norm ? bias[i] : 0), gate.limit);
        float sum = clip(input + weighted_state(s, gate.first + i), gate.limit);
        if (gate.peephole >= 0) {
            sum += c.peephole[gate.peephole + i] * load(c.cell, get_group_id(0) * c.units + i);
        }
        sums[i] = clip(sum, gate.limit);
    }
    normalize_gate(sums, c.norm ? c.norm + gate.first : 0, bias, c);
    SHARE(i, c.units) sums[i] = clip(sums[i], s.gate_limit);
    activate_all(function, sums, c.units);
}

// `gates` are the input, forget, cell and output gates. `hidden` rounds what is projected.
KERNEL lstm(Sequence s, Cells c, Gate gates[], Tensor hidden, global float *projection,
            global float *projection_bias, float projection_clip) {
    const int first = get_group_id(0) * c.units;
    const Activation sigmoid = {SIGMOID, true, 0, 0};
    for (int step = 0; step < s.steps; step++) {
        global float *sums = sums_of(s, step);
        global float *cells = sums + gates[2].first, *output = sums + gates[3].first;
        begin_step(s);
        for (int gate = 0; gate < 4; gate++) {
            open_gate(s, step, c, gates[gate], gate == 2 ? s.function : sigmoid);
            SHARE(i, gate == 2 ? c.units : 0) {  // before the output gate, which looks at the cells
                const float kept = sums[gates[1].first + i];
                const float added = gates[0].first < 0 ? 1 - kept : sums[gates[0].first + i];
                const float cell = kept * load(c.cell, first + i) + added * cells[i];
                store(c.cell, first + i, clip(cell, c.cell_clip));
                cells[i] = load(c.cell, first + i);
            }
        }
        activate_all(s.function, cells, c.units);
        SHARE(i, c.units) {
            store(hidden, first + i, output[i] * cells[i]);
            output[i] = load(hidden, first + i);
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
        SHARE(i, projection ? s.width : 0) {
            const float bias = projection_bias ? projection_bias[i] : 0;
            const float sum = bias + inner(projection + i * c.units, output, c.units);
            give(s, step, i, clip(sum, projection_clip));
        }
        SHARE(i, projection ? 0 : s.width) give(s, step, i, output[i]);
    }
}

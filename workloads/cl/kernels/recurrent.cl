// The time steps of RNN and LSTM. A work-group runs all the steps of one row of the batch, and a
// work-item keeps to the same units throughout. Weights are float32, with a row for each sum.

#include "activation.cl"
#include "cooperation.cl"

typedef struct {
    int steps;
    View sums;    // [step, row, sum]: the weighted input, to which a step adds the rest
    View result;  // [step, row, width]
    int width;
    Tensor state;         // the output state, as it is stored
    global float *reals;  // and as the products read it
    global float *weights;
    global float *bias;
    Activation function;
    float gate_limit;
} Sequence;

INLINE float clip(float x, float limit) { return !limit ? x : x > limit ? limit : x < -limit ? -limit : x; }

INLINE float inner(global const float *a, global const float *b, int count) {
    float16 parts = 0;
    int i = 0;
    for (; i + 16 <= count; i += 16) parts += vload16(0, a + i) * vload16(0, b + i);
    const float8 halves = parts.lo + parts.hi;
    float total = dot(halves.lo + halves.hi, (float4)(1));
    for (; i < count; i++) total += a[i] * b[i];
    return total;
}

INLINE int at(View view, int step) {
    return view.start + step * view.strides.s5 + get_group_id(0) * view.strides.s6;
}

INLINE global float *sums_of(Sequence s, int step) { return &ELEMENT(float, s.sums.tensor, at(s.sums, step)); }

INLINE void begin_step(Sequence s) {
    const int first = get_group_id(0) * s.width;
    barrier(CLK_GLOBAL_MEM_FENCE);
    SHARE(i, s.width) s.reals[first + i] = load(s.state, first + i);
    barrier(CLK_GLOBAL_MEM_FENCE);
}

INLINE float weighted_state(Sequence s, int sum) {
    return inner(s.weights + sum * s.width, s.reals + get_group_id(0) * s.width, s.width);
}

INLINE void give(Sequence s, int step, int i, float value) {
    store(s.state, get_group_id(0) * s.width + i, value);
    store(s.result.tensor, at(s.result, step) + i, value);
}

KERNEL rnn(Sequence s) {
    for (int step = 0; step < s.steps; step++) {
        begin_step(s);
        SHARE(i, s.width) {
            const float sum = sums_of(s, step)[i] + (s.bias ? s.bias[i] : 0) + weighted_state(s, i);
            give(s, step, i, activate(s.function, clip(sum, s.gate_limit)));
        }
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

// Leaves what goes into the gate's activation in its sums.
INLINE void sum_gate(Sequence s, int step, Cells c, Gate gate) {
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
}

INLINE float sigmoid(float x) { return curve(SIGMOID, 0, 0, x); }

// `gates` are the input, forget, cell and output gates. `hidden` rounds what is projected.
KERNEL lstm(Sequence s, Cells c, Gate gates[], Tensor hidden, global float *projection,
            global float *projection_bias, float projection_clip) {
    const int first = get_group_id(0) * c.units;
    for (int step = 0; step < s.steps; step++) {
        global float *sums = sums_of(s, step), *output = sums + gates[3].first;
        begin_step(s);
        for (int gate = 0; gate < 3; gate++) sum_gate(s, step, c, gates[gate]);
        SHARE(i, c.units) {
            const float kept = sigmoid(sums[gates[1].first + i]);
            const float added = gates[0].first < 0 ? 1 - kept : sigmoid(sums[gates[0].first + i]);
            const float candidate = activate(s.function, sums[gates[2].first + i]);
            const float cell = kept * load(c.cell, first + i) + added * candidate;
            store(c.cell, first + i, clip(cell, c.cell_clip));
        }
        sum_gate(s, step, c, gates[3]);
        SHARE(i, c.units) {
            store(hidden, first + i, sigmoid(output[i]) * activate(s.function, load(c.cell, first + i)));
            output[i] = load(hidden, first + i);
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
        SHARE(i, s.width) {
            const float bias = projection_bias ? projection_bias[i] : 0;
            const float value =
                projection ? clip(bias + inner(projection + i * c.units, output, c.units), projection_clip)
                           : output[i];
            give(s, step, i, value);
        }
    }
}

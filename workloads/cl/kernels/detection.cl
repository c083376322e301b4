// Boxes of object detectors. Scratch is float32, and a box's two corners are its `lo` and `hi`.

// Whether two boxes overlap too much must not depend on whether a product is fused.
#pragma OPENCL FP_CONTRACT OFF

INLINE float4 load4(Tensor tensor, int i) {
    return (float4)(load(tensor, i), load(tensor, i + 1), load(tensor, i + 2), load(tensor, i + 3));
}

INLINE void store4(Tensor tensor, int i, float4 values) {
    store(tensor, i, values.x);
    store(tensor, i + 1, values.y);
    store(tensor, i + 2, values.z);
    store(tensor, i + 3, values.w);
}

KERNEL transform(Tensor output, Tensor boxes, Tensor deltas, Tensor weights, int classes,
                 float scale, float scale_after, float correction, float clip, int2 last_pixel) {
    const int i = get_global_id(0);
    const float4 box = load4(boxes, i / classes * 4) / scale;
    const float4 delta = load4(deltas, i * 4) / load4(weights, 0);
    const float2 size = box.hi - box.lo + 1, centre = delta.lo * size + (box.lo + 0.5f * size);
    const float2 reach = 0.5f * (exp(delta.hi > clip ? (float2)(clip) : delta.hi) * size);
    const float4 moved = (float4)(centre - reach, centre + reach - correction);
    store4(output, i * 4, fmin(fmax(moved, 0.0f), convert_float4(last_pixel.xyxy)) * scale_after);
}

KERNEL decode(global float4 *boxes, Tensor encodings, int fields, Tensor anchors, Tensor scales) {
    const int i = get_global_id(0);
    const float4 shift = load4(encodings, i * fields) / load4(scales, 0);
    const float4 anchor = load4(anchors, i * 4);
    const float2 centre = shift.lo * anchor.hi + anchor.lo;
    const float2 reach = 0.5f * exp(shift.hi) * anchor.hi;
    boxes[i] = (float4)(centre - reach, centre + reach);
}

INLINE bool overlap(float4 a, float4 b, float threshold, float margin) {
    const float2 shared = min(a.hi, b.hi) - max(a.lo, b.lo) + margin;
    if (!(shared.x > 0 && shared.y > 0)) return false;
    const float4 sides = (float4)(a.hi - a.lo, b.hi - b.lo) + margin;
    const float area = shared.x * shared.y;
    return area / (sides.x * sides.y + sides.z * sides.w - area) > threshold;
}

// A score and its place as one number: a higher score has a higher key, and then an earlier place.
// The key of NaN is 0.
INLINE ulong key_of(float score, int place) {
    const int bits = as_int(score + 0.0f);
    return score == score ? upsample((uint)(bits ^ (bits >> 31 | INT_MIN)), ~(uint)place) : 0;
}

// Puts `key` where it belongs in the heap under `at`.
INLINE void sink(global ulong *heap, int size, int at, ulong key) {
    for (int child = 2 * at + 1; child < size; at = child, child = 2 * at + 1) {
        child += child + 1 < size && heap[child + 1] > heap[child];
        if (heap[child] < key) break;
        heap[at] = heap[child];
    }
    heap[at] = key;
}

// A work-item takes a row of `count` scores. It fills its row of `chosen` with the places of the
// best that reach `least` and overlap no better one, and of `best` with their scores; then with -1
// and NaN. With no `boxes`, none overlap.
KERNEL suppress(global int *chosen, global float *best, int limit, View scores, int count,
                float least, global float4 *boxes, float threshold, float margin,
                global ulong *heap) {
    const int row = get_global_id(0), first = scores.start + row * scores.strides.s6;
    chosen += row * limit;
    best += row * limit;
    heap += row * count;
    int size = 0, kept = 0;
    for (int i = 0; i < count; i++) {
        const float score = load(scores.tensor, first + i * scores.strides.s7);
        heap[size] = key_of(score, i);
        size += score >= least;
    }
    for (int at = size / 2 - 1; at >= 0; at--) sink(heap, size, at, heap[at]);
    while (size && kept < limit) {
        const int place = ~(uint)heap[0];
        size--;
        sink(heap, size, 0, heap[size]);
        int rival = boxes ? 0 : kept;
        while (rival < kept && !overlap(boxes[chosen[rival]], boxes[place], threshold, margin)) {
            rival++;
        }
        if (rival < kept) continue;
        best[kept] = load(scores.tensor, first + place * scores.strides.s7);
        chosen[kept++] = place;
    }
    for (; kept < limit; kept++) {
        chosen[kept] = -1;
        best[kept] = NAN;
    }
}

// Stores the count of `chosen` places, from the one work-item that sees their end.
INLINE void count_chosen(Tensor count, global int *chosen, int i, int limit) {
    const bool ends = chosen[i] >= 0 && (i + 1 == limit || chosen[i + 1] < 0);
    if (ends || (i == 0 && chosen[0] < 0)) store(count, 0, ends ? i + 1 : 0);
}

KERNEL proposals(Tensor regions, Tensor scores, Tensor count, global int *chosen,
                 global float *best, int limit, global float4 *boxes) {
    const int i = get_global_id(0);
    store(regions, i * 5, 0);
    store4(regions, i * 5 + 1, chosen[i] < 0 ? (float4)(0) : boxes[chosen[i]]);
    store(scores, i, chosen[i] < 0 ? 0 : best[i]);
    count_chosen(count, chosen, i, limit);
}

// The best of a box's classes whose key is below `ceiling`, as its key.
INLINE ulong next_class(View scores, int box, int classes, ulong ceiling) {
    const int first = scores.start + box * scores.strides.s6;
    ulong best = 0;
    for (int i = 0; i < classes; i++) {
        const ulong key = key_of(load(scores.tensor, first + i), i);
        best = key < ceiling ? max(best, key) : best;
    }
    return best;
}

// Writes `width` rows for each place chosen. That is a box, whose best classes fill the rows, or
// else a place in `by_class`, which holds `per_class` boxes for each class.
KERNEL detections(Tensor outputs[], global int *chosen, int limit, int width, global int *by_class,
                  int per_class, global float4 *boxes, View scores, int classes) {
    const int i = get_global_id(0), place = i < limit ? chosen[i] : -1;
    const int box = by_class && place >= 0 ? by_class[place] : place;
    ulong key = box < 0 ? 0 : ULONG_MAX;
    for (int row = i * width; row < (i + 1) * width; row++) {
        if (key && by_class) key = key_of(0, place / per_class);
        else if (key) key = next_class(scores, box, classes, key);
        const int label = key ? ~(uint)key : 0, at = scores.start + box * scores.strides.s6 + label;
        store4(outputs[0], row * 4, key ? boxes[box] : (float4)(0));
        store(outputs[1], row, label);
        store(outputs[2], row, key ? load(scores.tensor, at) : 0);
    }
    if (i < limit) count_chosen(outputs[3], chosen, i, limit);
}

// Kernels that walk along lines of `length` elements: the innermost axis of each view.

#define AT(view, i) (index_of(view, line) + (i) * view.strides.s7)

INLINE bool is_real(Tensor tensor) {
    return tensor.quantized || tensor.type == FLOAT32 || tensor.type == FLOAT16 ||
           tensor.type == BFLOAT16;
}

KERNEL cumulative_sum(View input, View output, Shape lines, int length, bool exclusive) {
    const Axes line = unravel(get_global_id(0), lines);
    float real = 0;
    long whole = 0;
    for (int i = 0; i < length; i++) {
        if (is_real(input.tensor)) {
            const float next = real + load(input.tensor, AT(input, i));
            store(output.tensor, AT(output, i), exclusive ? real : next);
            real = next;
        } else {
            const long next = whole + load_integer(input.tensor, AT(input, i));
            store_integer(output.tensor, AT(output, i), exclusive ? whole : next);
            whole = next;
        }
    }
}

// An integer that is the smaller, the more extreme the element is. NaN comes last.
INLINE long key_of(Tensor tensor, int index, bool largest) {
    if (tensor.quantized || !is_real(tensor)) {
        return largest ? ~load_integer(tensor, index) : load_integer(tensor, index);
    }
    const float value = largest ? -load(tensor, index) : load(tensor, index);
    const int size = as_int(fabs(value));
    return value < 0 ? -size : min(size, as_int(INFINITY) + 1);
}

// Entries are a key and a place, which settles ties.
INLINE bool precedes(long2 a, long2 b) { return a.x < b.x || (a.x == b.x && a.y < b.y); }

// Puts `entry` in the place of the root, which is the entry that comes last.
INLINE void replace_root(global long2 *heap, int size, long2 entry) {
    int parent = 0;
    while (parent < size / 2) {
        int child = 2 * parent + 1;
        if (child + 1 < size && precedes(heap[child], heap[child + 1])) child++;
        if (!precedes(entry, heap[child])) break;
        heap[parent] = heap[child];
        parent = child;
    }
    heap[parent] = entry;
}

KERNEL top_k(View input, View values, View indices, Shape lines, int length, int k,
             TYPED bool largest, global long2 *heaps) {
    const Axes line = unravel(get_global_id(0), lines);
    global long2 *heap = heaps + get_global_id(0) * k;
    long2 last = LONG_MAX;
    for (int n = 0; n < k; n++) heap[n] = last;
    for (int i = 0; i < length; i++) {
        const long key = key_of(input.tensor, AT(input, i), largest);
        if (key < last.x || i < k) {
            replace_root(heap, k, (long2)(key, i));
            last = heap[0];
        }
    }
    for (int n = k - 1; n >= 0; n--) {
        const int place = heap[0].y;
        move(values.tensor, AT(values, n), input.tensor, AT(input, place));
        store_integer(indices.tensor, AT(indices, n), place);
        replace_root(heap, n, heap[n]);
    }
}

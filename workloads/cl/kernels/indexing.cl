// Gathers and scatters. A matrix has a row for each run that the indices pick. The views say where
// each row starts: in the indexed tensor before its indices are added, and in the list of runs.

#include "patch.cl"

typedef struct {
    View indices;  // the first of each row's indices: the others follow it
    TYPED int count;
    global int *axes;  // for each index, the size of its axis and that axis's stride
    Guard guard;
} Indices;

// How far the indices from `at` on lead into the indexed tensor, or -1 if one is out of range.
INLINE int offset_of(Indices indices, int at) {
    int offset = 0;
    for (int n = 0; n < indices.count; n++) {
        const long index = load_integer(indices.indices.tensor, at + n);
        const int size = indices.axes[2 * n];
        if (index < -size || index >= size) {
            report(indices.guard, index);
            return -1;
        }
        offset += (index < 0 ? index + size : index) * indices.axes[2 * n + 1];
    }
    return offset;
}

#define START(view) (index_of(view, corner) + row * view.strides.s7)

KERNEL gather(View indexed, View runs, Indices indices, Shape matrices, Patches patches) {
    int matrix;
    const int4 patch = own_patch(patches, &matrix);
    const Axes corner = unravel(matrix, matrices);
    EACH(row, patch.xy) {
        const int offset = offset_of(indices, START(indices.indices));
        if (offset < 0) continue;
        const int from = START(indexed) + offset, to = START(runs);
        EACH(column, patch.zw) move(runs.tensor, to + column, indexed.tensor, from + column);
    }
}

enum { UPDATE, ADD, SUB, MUL, MAX, MIN };  // as in ScatterFunction

#define JOINED(old, new)            \
    (function == ADD   ? old + new  \
     : function == SUB ? old - new  \
     : function == MUL ? old * new  \
     : (function == MAX ? new > old : new < old) ? new : old)

// A patch has all the rows of its matrix: only they can meet at one place, and they go in order.
KERNEL scatter(View indexed, View runs, Indices indices, Shape matrices, Patches patches,
               TYPED int function) {
    int matrix;
    const int4 patch = own_patch(patches, &matrix);
    const Axes corner = unravel(matrix, matrices);
    const Tensor output = indexed.tensor, updates = runs.tensor;
    EACH(row, patch.xy) {
        const int offset = offset_of(indices, START(indices.indices));
        if (offset < 0) continue;
        const int to = START(indexed) + offset, from = START(runs);
        EACH(column, patch.zw) {
            if (function == UPDATE) {
                move(output, to + column, updates, from + column);
            } else if (output.type == FLOAT32) {
                const float old = load(output, to + column), new = load(updates, from + column);
                store(output, to + column, JOINED(old, new));
            } else {
                const long old = load_integer(output, to + column);
                const long new = load_integer(updates, from + column);
                store_integer(output, to + column, JOINED(old, new));
            }
        }
    }
}

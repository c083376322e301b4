// Folds the values of a formula along some axes. START, STEP, RESULT and WINS come from a Fold.

#include "formula.cl"

#define INDEX(view) (index_of(view, corner) + column * innermost_stride(view))

#define TAKE(value, at)            \
    {                              \
        const number term = value; \
        const int index = at;      \
        if (WINS) place = index;   \
        total = STEP;              \
    }

// The folded axes are the innermost of each view: the last has `columns`, and the others make up
// `rows`. LANES work-items share each output, and take turns along the columns.
KERNEL reduction(View output, View operands[], Shape kept, Shape rows, int row_count, int columns,
                 local number *totals, local int *places) {
    const int lane = get_global_id(0) % LANES, count = row_count * columns;
    const Axes result = unravel(get_global_id(0) / LANES, kept);
    number total = START;
    int place = lane;
    for (int row = 0; row < row_count; row++) {
        const Axes corner = result + unravel(row, rows);
        for (int column = lane; column < columns; column += LANES) {
            OPERANDS
            TAKE(FORMULA, row * columns + column)
        }
    }
#if LANES > 1
    for (int distance = 1; distance < LANES; distance *= 2) {
        const bool receives = lane % (2 * distance) == 0;
        if (lane % (2 * distance) == distance) {
            totals[lane] = total;
            places[lane] = place;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        const int other = lane + distance;
        if (receives && other < LANES) TAKE(totals[other], places[other])
    }
#endif
    if (lane == 0) STORE(output.tensor, index_of(output, result), RESULT);
}

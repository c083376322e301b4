// Some statistics of a row, and then a formula at each of its elements, in one launch on a GPU.
// LANES work-items, a power of two, share each row. STATISTICS is a STATISTIC for each in turn.

#include "formula.cl"

#define INDEX(view) index_of(view, row + unravel(at, folded))

#define STATISTIC(name, start, step, result, formula)                  \
    total = start;                                                     \
    for (int at = lane; at < count; at += LANES) {                     \
        OPERANDS                                                       \
        const float term = formula;                                    \
        total = step;                                                  \
    }                                                                  \
    totals[lane] = total;                                              \
    barrier(CLK_LOCAL_MEM_FENCE);                                      \
    UNROLLED for (int half_way = LANES / 2; half_way; half_way /= 2) { \
        if (lane < half_way) {                                         \
            const float term = totals[lane + half_way];                \
            totals[lane] = total = step;                               \
        }                                                              \
        barrier(CLK_LOCAL_MEM_FENCE);                                  \
    }                                                                  \
    total = totals[0];                                                 \
    barrier(CLK_LOCAL_MEM_FENCE);                                      \
    const float name = result;

KERNEL normalization(View output, View operands[], Shape kept, Shape folded, int count,
                     local float *totals) {
    const int lane = get_local_id(0);
    const Axes row = unravel(get_group_id(0), kept);
    float total;
    STATISTICS
    for (int at = lane; at < count; at += LANES) {
        OPERANDS
        store(output.tensor, INDEX(output), FORMULA);
    }
}

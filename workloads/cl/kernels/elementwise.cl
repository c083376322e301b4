// A formula at each element. With the formula `a`, it is the strided copy that all data moves use.

#include "activation.cl"
#include "formula.cl"

#define INDEX(view) \
    (index_of(view, corner) + row * view.strides.s6 + column * innermost_stride(view))

// On a GPU, a tile may be one aligned RUN of real values, from COUNT operands.
#ifdef RUN
#include "runs.cl"
#undef REAL_OPERAND
#define REAL_OPERAND(name, n) const float name = runs[n][column];
#endif

// Each work-item takes a `tile` of the two innermost axes, whose extent is `size`.
KERNEL elementwise(View output, View operands[], Activation activation, Shape tiles, int2 tile,
                   int2 size) {
    Axes corner = unravel(get_global_id(0), tiles);
    corner.s67 *= tile;
#ifdef RUN
    float runs[COUNT][RUN], results[RUN];
    UNROLLED for (int n = 0; n < COUNT; n++) load_run(operands[n], corner, runs[n]);
    UNROLLED for (int column = 0; column < RUN; column++) {
        OPERANDS
        results[column] = activate(activation, FORMULA);
    }
    store_run(output, corner, results);
#else
    const int2 extent = min(tile, size - corner.s67);
    for (int row = 0; row < extent.x; row++) {
        for (int column = 0; column < extent.y; column++) {
            OPERANDS
#if IS_REAL
            store(output.tensor, INDEX(output), activate(activation, FORMULA));
#else
            store_integer(output.tensor, INDEX(output), FORMULA);
#endif
        }
    }
#endif
}

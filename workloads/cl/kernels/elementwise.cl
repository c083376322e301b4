// A formula at each element. With the formula `a`, it is the strided copy that all data moves use.

#include "stages.cl"

#define INDEX(view) \
    (index_of(view, corner) + row * view.strides.s6 + column * innermost_stride(view))

// On a GPU, a tile may be one aligned RUN of real values, from COUNT operands.
#ifdef RUN
#include "runs.cl"
#undef REAL_OPERAND
#define REAL_OPERAND(name, n) const float name = runs[n][column];
#endif

// A CPU's library has some functions ten times faster for eight values at once. A WIDE formula takes
// float8 operands, and where a row runs out they repeat its last column.
#ifdef WIDE
#define LANE_INDEX(view) (INDEX(view) + min(lane, extent.y - 1 - column) * innermost_stride(view))
#undef REAL_OPERAND
#define REAL_OPERAND(name, n)                                            \
    UNROLLED for (int lane = 0; lane < 8; lane++)                        \
        lanes[lane] = load(operands[n].tensor, LANE_INDEX(operands[n])); \
    const float8 name = vload8(0, lanes);
#endif

// Each work-item takes a `tile` of the two innermost axes, whose extent is `size`.
KERNEL elementwise(View output, View operands[], Activation activation, View extras[], Shape tiles,
                   int2 tile, int2 size) {
    Axes corner = unravel(get_global_id(0), tiles);
    corner.s67 *= tile;
#ifdef RUN
    float runs[COUNT][RUN], results[RUN];
    UNROLLED for (int n = 0; n < COUNT; n++) load_run(operands[n], corner, runs[n]);
    UNROLLED for (int column = 0; column < RUN; column++) {
        OPERANDS
        const Axes place = corner + ALONG_INNERMOST(column);
        results[column] = apply_stages(activate(activation, FORMULA), extras, place);
    }
    store_run(output, corner, results);
#else
    const int2 extent = min(tile, size - corner.s67);
    for (int row = 0; row < extent.x; row++) {
#ifdef WIDE
        for (int column = 0; column < extent.y; column += 8) {
            float lanes[8];
            OPERANDS
            vstore8(activate(activation, FORMULA), 0, lanes);
            UNROLLED for (int lane = 0; lane < 8; lane++)
                store(output.tensor, LANE_INDEX(output), lanes[lane]);
        }
#else
        for (int column = 0; column < extent.y; column++) {
            OPERANDS
#if IS_REAL
            // Only a GPU has stages, and its tile is one element.
            const float result = apply_stages(activate(activation, FORMULA), extras, corner);
            store(output.tensor, INDEX(output), result);
#else
            store_integer(output.tensor, INDEX(output), FORMULA);
#endif
        }
#endif
    }
#endif
}

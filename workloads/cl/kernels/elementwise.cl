// A formula at each element. With the formula `a`, it is the strided copy that all data moves use.

#include "activation.cl"
#include "formula.cl"

#define INDEX(view) \
    (index_of(view, corner) + row * view.strides.s6 + column * innermost_stride(view))

// Each work-item takes a `tile` of the two innermost axes, whose extent is `size`.
KERNEL elementwise(View output, View operands[], Activation activation, Shape tiles, int2 tile,
                   int2 size) {
    Axes corner = unravel(get_global_id(0), tiles);
    corner.s67 *= tile;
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
}

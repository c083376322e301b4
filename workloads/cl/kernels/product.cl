// The matrix product of an image's windows and weights. It has a kernel for CPUs and one for GPUs.
//
// Each of `groups` is a product of its own. Its rows are the `positions` of the window, and its
// terms run over the taps and, for each tap, over `depth` channels. The weights are packed as
// factors: [group][panel of columns][term][column], with zeros after the last term and the last
// column.

#include "weighted.cl"
#include "window.cl"

typedef struct {
    Shape groups;
    Shape positions;
    int rows;
    int columns;
    int terms;
    int depth;
    int panel_stride;
} Product;

// Rows after the last repeat it, and are never stored.
INLINE Axes place_of_row(Product product, Axes group, int row) {
    return group + unravel(row < product.rows ? row : product.rows - 1, product.positions);
}

// The tap of a term, and in s7 its channel.
INLINE Axes place_of_term(Product product, Window window, int term) {
    const int channel = peel(&term, product.depth);
    const int x = peel(&term, window.taps.s6), y = peel(&term, window.taps.s5);
    Axes tap = tap_at(window, window.taps.s4 == 1 ? 0 : term, y, x);
    tap.s7 = channel;
    return tap;
}

// The matrix product on a CPU. A work-item unfolds ROWS windows, CHUNK terms at a time, and passes
// up to PANELS panels of 16 columns over them, with the running sums in vector registers.
//
// 8-bit factors are multiplied as floats, which is fastest and, for no more than CHUNK terms,
// exact.

#include "product.cl"

typedef VECTOR(FACTOR, 16) factor16;
typedef VECTOR(SUM, 16) sum16;

// A row of the product: its window, and where it starts in the image and in the output.
struct Row {
    Axes corner;
    int start;
    int index;
};

// Stepping along the innermost axis is far cheaper than finding a place anew.
INLINE void locate_rows(struct Row *rows, View output, View image, Window window, Product product,
                        Axes group, int top) {
    struct Row next;
    int ahead = 0;
    ROLLED for (int row = 0; row < ROWS; row++, ahead--) {
        if (ahead == 0) {
            const Axes place = place_of_row(product, group, top + row);
            next.corner = window_corner(window, place);
            next.start = index_of(image, next.corner);
            next.index = index_of(output, place);
            ahead = product.positions.s6 - place.s6;
        }
        rows[row] = next;
        next.corner += (Axes)(0, 0, 0, 0, 0, 0, window.stride.s6, 0);
        next.start += window.stride.s6 * image.strides.s6;
        next.index += output.strides.s6;
    }
}

// Fills the patch with `count` terms of each row, from the `first` on: a tap's channels at a time.
INLINE void unfold(factor patch[ROWS][CHUNK], const struct Row *rows, View image, Window window,
                   Product product, int first, int count) {
    const int stride = innermost_stride(image);
    for (int done = 0; done < count;) {
        const Axes tap = place_of_term(product, window, first + done);
        const int run = min(product.depth - tap.s7, count - done);
        const int offset = tap_offset(image, tap) + tap.s7 * stride;
        ROLLED for (int row = 0; row < ROWS; row++) {
            factor *terms = &patch[row][done];
            if (in_image(window, rows[row].corner, tap)) {
                VECTORISED for (int n = 0; n < run; n++) {
                    terms[n] = load_factor(image.tensor, rows[row].start + offset + n * stride);
                }
            } else {
                for (int n = 0; n < run; n++) terms[n] = 0;
            }
        }
        done += run;
    }
}

// The same from a table of each term's offset, if no window holds padding.
INLINE bool gather(factor patch[ROWS][CHUNK], const struct Row *rows, View image, Window window,
                   global const int *offsets, int count) {
    ROLLED for (int row = 0; row < ROWS; row++) {
        if (!is_interior(window, rows[row].corner)) return false;
    }
    ROLLED for (int n = 0; n < count; n++) {
        UNROLLED for (int row = 0; row < ROWS; row++) {
            patch[row][n] = load_factor(image.tensor, rows[row].start + offsets[n]);
        }
    }
    return true;
}

// A work-item takes `panels` panels. Those that follow one another share their weights. `offsets`
// is given where the channels of one tap are too few to fill a vector.
KERNEL blocked(View output, View image, View weights, Window window, Product product,
               Epilogue epilogue, View extras[], int panels, global const int *offsets) {
    int item = get_global_id(0);
    const int top = ROWS * peel(&item, DIVIDE_UP(product.rows, ROWS));
    const int left = 16 * panels * peel(&item, DIVIDE_UP(product.columns, 16 * panels));
    const int width = min(16 * panels, product.columns - left);
    const Axes group = unravel(item, product.groups);
    struct Row rows[ROWS];
    locate_rows(rows, output, image, window, product, group, top);

    factor patch[ROWS][CHUNK];
    union {
        sum16 by_panel[PANELS];
        sum by_column[16 * PANELS];
    } totals[ROWS];
    const int first_panel = index_of(weights, group) + left / 16 * product.panel_stride;
    for (int first = 0; first < product.terms || first == 0; first += CHUNK) {
        const int count = min(CHUNK, product.terms - first);
        if (!offsets || !gather(patch, rows, image, window, offsets + first, count)) {
            unfold(patch, rows, image, window, product, first, count);
        }
        for (int panel = 0; 16 * panel < width; panel++) {
            const int start = (first_panel + panel * product.panel_stride) / 16 + first;
            global const factor16 *factors = &ELEMENT(factor16, weights.tensor, start);
            factor16 partial[ROWS];
            UNROLLED for (int row = 0; row < ROWS; row++) partial[row] = 0;
            for (int term = 0; term < count; term++) {
                UNROLLED for (int row = 0; row < ROWS; row++) {
                    partial[row] += patch[row][term] * factors[term];
                }
            }
            UNROLLED for (int row = 0; row < ROWS; row++) {
                const sum16 before = first ? totals[row].by_panel[panel] : 0;
                totals[row].by_panel[panel] = before + CONVERT(SUM, 16)(partial[row]);
            }
        }
    }

    const int channel = channel_at(epilogue, group) + left;
    ROLLED for (int row = 0; row < min(ROWS, product.rows - top); row++) {
        const int index = rows[row].index + left * innermost_stride(output);
        finish_run(epilogue, extras, 0, output, index, channel, totals[row].by_column, width);
    }
}

// The matrix product on a CPU. A work-item unfolds ROWS windows, CHUNK terms at a time, and passes up
// to PANELS panels of 16 columns over them, with the running sums in vector registers.
//
// 8-bit factors are multiplied as floats, which is fastest and, for no more than CHUNK terms, exact.

#include "product.cl"

typedef VECTOR(FACTOR, 16) factor16;
typedef VECTOR(SUM, 16) sum16;

INLINE void unfold(factor patch[ROWS][CHUNK], View image, Window window, Product product,
                   const Axes *corners, const int *starts, int first, int count) {
    const int stride = innermost_stride(image);
    for (int done = 0; done < count;) {
        const Axes tap = place_of_term(product, window, first + done);
        const int run = min(product.depth - tap.s7, count - done);
        const int offset = tap_offset(image, tap) + tap.s7 * stride;
        ROLLED for (int row = 0; row < ROWS; row++) {
            factor *terms = &patch[row][done];
            if (in_image(window, corners[row], tap)) {
                VECTORISED for (int n = 0; n < run; n++) {
                    terms[n] = load_factor(image.tensor, starts[row] + offset + n * stride);
                }
            } else {
                for (int n = 0; n < run; n++) terms[n] = 0;
            }
        }
        done += run;
    }
}

// A work-item takes `panels` panels. Those that follow one another share their weights.
KERNEL blocked(View output, View image, View weights, Window window, Product product,
               Epilogue epilogue, int panels) {
    int item = get_global_id(0);
    const int top = ROWS * peel(&item, DIVIDE_UP(product.rows, ROWS));
    const int left = 16 * panels * peel(&item, DIVIDE_UP(product.columns, 16 * panels));
    const int width = min(16 * panels, product.columns - left);
    const Axes group = unravel(item, product.groups);

    Axes places[ROWS], corners[ROWS];
    int starts[ROWS];
    ROLLED for (int row = 0; row < ROWS; row++) {
        places[row] = place_of_row(product, group, top + row);
        corners[row] = window_corner(window, places[row]);
        starts[row] = index_of(image, corners[row]);
        places[row].s7 = left;
    }

    factor patch[ROWS][CHUNK];
    union {
        sum16 by_panel[PANELS];
        sum by_column[16 * PANELS];
    } totals[ROWS];
    const int first_panel = index_of(weights, group) + left / 16 * product.panel_stride;
    for (int first = 0; first < product.terms || first == 0; first += CHUNK) {
        const int count = min(CHUNK, product.terms - first);
        unfold(patch, image, window, product, corners, starts, first, count);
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

    ROLLED for (int row = 0; row < min(ROWS, product.rows - top); row++) {
        finish_run(epilogue, output, places[row], totals[row].by_column, width);
    }
}

// The matrix product on a CPU. A work-item unfolds up to HEIGHT windows into a patch, CHUNK terms
// at a time. It passes up to PANELS panels of 16 columns over each ROWS rows of the patch, with the
// running sums in vector registers.
//
// 8-bit factors are multiplied as floats, which is fastest and, for no more than CHUNK terms,
// exact.

#include "product.cl"

typedef VECTOR(FACTOR, 16) factor16;
typedef VECTOR(SUM, 16) sum16;

// Runs a statement for each `n` below `count`, eight at a time. The last eight overlap those before
// them, so that none is left to a scalar loop: the statement must bear running twice.
#define IN_EIGHTS(n, count, statement)                                      \
    {                                                                       \
        if ((count) < 8) {                                                  \
            ROLLED for (int n = 0; n < (count); n++) statement;             \
        } else {                                                            \
            ROLLED for (int eight = 0; eight < (count); eight += 8) {       \
                const int from = min(eight, (count) - 8);                   \
                VECTORISED for (int n = from; n < from + 8; n++) statement; \
            }                                                               \
        }                                                                   \
    }

// A work-item's rows: the corner of each window, and where it starts in the image and the output.
struct Rows {
    int z[HEIGHT], y[HEIGHT], x[HEIGHT], start[HEIGHT], index[HEIGHT];
    int count;  // a multiple of ROWS: rows after the product's last repeat it
};

// Stepping along the innermost axis is far cheaper than finding a place anew.
INLINE void locate_rows(struct Rows *rows, View output, View image, Window window, Product product,
                        Axes group, int top) {
    for (int row = 0; row < rows->count;) {
        const Axes place = place_of_row(product, group, top + row);
        const Axes corner = window_corner(window, place);
        const int start = index_of(image, corner), index = index_of(output, place);
        const int ahead = min(product.positions.s6 - place.s6, rows->count - row);
        VECTORISED for (int n = 0; n < ahead; n++) {
            rows->z[row + n] = corner.s4;
            rows->y[row + n] = corner.s5;
            rows->x[row + n] = corner.s6 + n * window.stride.s6;
            rows->start[row + n] = start + n * window.stride.s6 * image.strides.s6;
            rows->index[row + n] = index + n * output.strides.s6;
        }
        row += ahead;
    }
}

INLINE bool are_consecutive(const int *indices, int count) {
    int differences = 0;
    VECTORISED for (int n = 0; n < count; n++) differences |= indices[n] - indices[0] - n;
    return !differences;
}

// Where each row finds a tap's first channel in the image's tensor, or -1 for padding.
INLINE void find_tap(int *firsts, const struct Rows *rows, View image, Window window, Axes tap) {
    const int offset = tap_offset(image, tap) + tap.s7 * innermost_stride(image);
    IN_EIGHTS(row, rows->count, {
        const Axes corner = (Axes)(0, 0, 0, 0, rows->z[row], rows->y[row], rows->x[row], 0);
        firsts[row] = in_image(window, corner, tap) ? rows->start[row] + offset : -1;
    })
}

// Fills the patch with `count` terms of each row, from the `first` on: a tap's channels at a time.
INLINE void unfold(factor *patch, bool by_term, const struct Rows *rows, View image, Window window,
                   Product product, int first, int count) {
    const int stride = innermost_stride(image), height = min(rows->count, HEIGHT);
    const bool is_run = by_term && are_consecutive(rows->start, height);
    for (int done = 0, run; done < count; done += run) {
        const Axes tap = place_of_term(product, window, first + done);
        run = min(product.depth - tap.s7, count - done);
        int firsts[HEIGHT];
        find_tap(firsts, rows, image, window, tap);
        if (!by_term) {
            ROLLED for (int row = 0; row < height; row++) {
                factor *terms = patch + row * CHUNK + done;
                const int index = firsts[row];
                if (index < 0) IN_EIGHTS(n, run, terms[n] = 0)
                else IN_EIGHTS(n, run, terms[n] = load_factor(image.tensor, index + n * stride))
            }
            continue;
        }
        ROLLED for (int n = 0; n < run; n++) {
            factor *terms = patch + (done + n) * HEIGHT;
            const int index = rows->start[0] + tap_offset(image, tap) + (tap.s7 + n) * stride;
            if (is_run) {
                IN_EIGHTS(row, height,
                          terms[row] = firsts[row] < 0 ? 0 : load_factor(image.tensor, index + row))
            } else {
                IN_EIGHTS(row, height, {
                    const int at = max(firsts[row], 0) + n * stride;
                    const factor term = load_factor(image.tensor, firsts[row] < 0 ? 0 : at);
                    terms[row] = firsts[row] < 0 ? 0 : term;
                })
            }
        }
    }
}

// A work-item takes `height` rows and `panels` panels. Those that follow one another share their
// weights. The patch lies `by_term` where a tap's channels are apart in memory, or few.
KERNEL blocked(View output, View image, View weights, Window window, Product product,
               Epilogue epilogue, View extras[], int height, int panels, FIXED bool by_term) {
    int item = get_global_id(0);
    const int top = height * peel(&item, DIVIDE_UP(product.rows, height));
    const int left = 16 * panels * peel(&item, DIVIDE_UP(product.columns, 16 * panels));
    const int width = min(16 * panels, product.columns - left);
    height = min(height, product.rows - top);
    const Axes group = unravel(item, product.groups);
    struct Rows rows;
    rows.count = ROWS * DIVIDE_UP(height, ROWS);
    locate_rows(&rows, output, image, window, product, group, top);

    factor patch[HEIGHT * CHUNK] __attribute__((aligned(64)));
    const int row_step = by_term ? 1 : CHUNK, term_step = by_term ? HEIGHT : 1;
    union {
        sum16 by_panel[PANELS];
        sum by_column[16 * PANELS];
    } totals[HEIGHT];
    const int first_panel = index_of(weights, group) + left / 16 * product.panel_stride;
    for (int first = 0; first < product.terms || first == 0; first += CHUNK) {
        const int count = min(CHUNK, product.terms - first);
        unfold(patch, by_term, &rows, image, window, product, first, count);
        for (int panel = 0; 16 * panel < width; panel++) {
            const int start = (first_panel + panel * product.panel_stride) / 16 + first;
            global const factor16 *factors = &ELEMENT(factor16, weights.tensor, start);
            for (int block = 0; block < height; block += ROWS) {
                const factor *terms = patch + block * row_step;
                factor16 partial[ROWS];
                UNROLLED for (int row = 0; row < ROWS; row++) partial[row] = 0;
                for (int term = 0; term < count; term++, terms += term_step) {
                    UNROLLED for (int row = 0; row < ROWS; row++) {
                        partial[row] += terms[row * row_step] * factors[term];
                    }
                }
                UNROLLED for (int row = 0; row < ROWS; row++) {
                    sum16 *total = &totals[block + row].by_panel[panel];
                    *total = (first ? *total : 0) + CONVERT(SUM, 16)(partial[row]);
                }
            }
        }
    }

    const int channel = channel_at(epilogue, group) + left, stride = innermost_stride(output);
    if (by_term && !output.dense && are_consecutive(rows.index, height)) {
        ROLLED for (int column = 0; column < width; column++) {
            const int index = rows.index[0] + (left + column) * stride;
            IN_EIGHTS(row, height, finish(epilogue, extras, 0, output.tensor, index + row,
                                          totals[row].by_column[column], channel + column))
        }
    } else {
        ROLLED for (int row = 0; row < height; row++) {
            const int index = rows.index[row] + left * stride;
            finish_run(epilogue, extras, 0, output, index, channel, totals[row].by_column, width);
        }
    }
}

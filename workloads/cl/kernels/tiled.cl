// The matrix product on a GPU. A work-group computes a tile of HEIGHT rows and WIDTH columns,
// taking DEPTH terms at a time through local memory, while the next are on their way to registers.
// Each work-item sums ROWS rows by COLUMNS columns, over one of SLICES shares of the terms: several
// slices keep a GPU busy on a product with few outputs. All moves four factors at a time, as a
// quad.

#include "product.cl"

typedef VECTOR(FACTOR, 4) factor4;

#define ACROSS (WIDTH / COLUMNS)  // work-items along a row of the tile
#define DOWN (HEIGHT / ROWS)
#define ITEMS (ACROSS * DOWN * SLICES)
#define QUADS (DEPTH / 4)
#define PITCH (QUADS + 1)  // the spare quad puts neighbouring rows in different banks
#define STAGE (HEIGHT * PITCH + QUADS * WIDTH)
#define IMAGE_LOADS DIVIDE_UP(HEIGHT * QUADS, ITEMS)
#define WEIGHT_LOADS DIVIDE_UP(QUADS * WIDTH, ITEMS)

INLINE factor part(factor4 q, int n) { return n == 0 ? q.x : n == 1 ? q.y : n == 2 ? q.z : q.w; }

// The row and the column of the `n`th of a block's elements, which are counted in the order that
// lets neighbouring work-items touch neighbouring memory in `view`.
INLINE int2 place_in_block(View view, uint n, uint height, uint width) {
    if (view.dense) return (int2)(n / width % height, n % width);
    return (int2)(n % height, n / height % width);
}

// The index of a term in the image's tensor, or -1 for padding.
INLINE int find_term(View image, Window window, Product product, Axes corner, int term) {
    const Axes tap = place_of_term(product, window, term);
    const bool exists = product.terms % DEPTH == 0 || term < product.terms;
    const int offset = tap_offset(image, tap) + tap.s7 * innermost_stride(image);
    return exists & in_image(window, corner, tap) ? index_of(image, corner) + offset : -1;
}

INLINE factor4 load_terms(View image, Window window, Product product, Axes corner, int term) {
    const int first = find_term(image, window, product, corner, term);
#if !IS_EXACT
    if (image.aligned && image.tensor.type == FLOAT32) {
        return first < 0 ? 0 : *(global const float4 *)&ELEMENT(float, image.tensor, first);
    }
#endif
    factor terms[4];
    UNROLLED for (int n = 0; n < 4; n++) {
        int index = first < 0 ? -1 : first + n * innermost_stride(image);
        if (product.depth % 4) index = find_term(image, window, product, corner, term + n);
        terms[n] = index < 0 ? 0 : load_factor(image.tensor, index);
    }
    return (factor4)(terms[0], terms[1], terms[2], terms[3]);
}

// A stage holds the image's quads, row by row, and then the weights', term by term.
INLINE void fill_stage(local factor4 *stage, View image, uint item, const factor4 *terms,
                       const factor4 *factors) {
    UNROLLED for (int n = 0; n < IMAGE_LOADS; n++) {
        const uint at = item + n * ITEMS;
        if (HEIGHT * QUADS % ITEMS == 0 || at < HEIGHT * QUADS) {
            const int2 place = place_in_block(image, at, HEIGHT, QUADS);
            stage[place.x * PITCH + place.y] = terms[n];
        }
    }
    UNROLLED for (int n = 0; n < WEIGHT_LOADS; n++) {
        const uint at = item + n * ITEMS;
        if (QUADS * WIDTH % ITEMS == 0 || at < QUADS * WIDTH) {
            stage[HEIGHT * PITCH + at] = factors[n];
        }
    }
}

// Adds this work-item's share of the terms in one stage of local memory.
INLINE void accumulate(factor4 totals[ROWS][COLUMNS / 4], local const factor4 *stage, int x, int y,
                       int slice) {
    local const factor4 *weights = stage + HEIGHT * PITCH + x;
    UNROLLED for (int step = 0; step < QUADS / SLICES; step++) {
        const int at = step * SLICES + slice;
        factor4 terms[ROWS];
        UNROLLED for (int row = 0; row < ROWS; row++) {
            terms[row] = stage[(y + row * DOWN) * PITCH + at];
        }
        UNROLLED for (int n = 0; n < 4; n++) {
            UNROLLED for (int column = 0; column < COLUMNS / 4; column++) {
                const factor4 factors = weights[(4 * at + n) * (WIDTH / 4) + column * ACROSS];
                UNROLLED for (int row = 0; row < ROWS; row++) {
                    totals[row][column] += part(terms[row], n) * factors;
                }
            }
        }
    }
}

INLINE void finish_quad(Epilogue epilogue, const View *extras, View output, Product product,
                        Axes group, int row, int column, factor4 totals) {
    if (row >= product.rows || column >= product.columns) return;
    Axes place = group + unravel(row, product.positions);
    place.s7 = column;
    const int index = index_of(output, place), channel = channel_at(epilogue, place);
    const sum run[] = {totals.x, totals.y, totals.z, totals.w};
    if (!IS_EXACT && output.aligned && output.tensor.type == FLOAT32) {
        float results[4];
        UNROLLED for (int n = 0; n < 4; n++, place.s7++) {
            results[n] = real_result(epilogue, extras, place, run[n], channel + n);
        }
        *(global float4 *)&ELEMENT(float, output.tensor, index) = vload4(0, results);
    } else {
        const int count = product.columns % 4 ? min(4, product.columns - column) : 4;
        finish_run(epilogue, extras, place, output, index, channel, run, count);
    }
}

// `shared` holds two stages, and afterwards the totals of every slice.
KERNEL tiled(View output, View image, View weights, Window window, Product product,
             Epilogue epilogue, View extras[], local factor4 *shared) {
    const uint item = get_local_id(0);
    const int2 share = place_in_block(output, item, DOWN, ACROSS);
    const int y = share.x, x = share.y, slice = item / (ACROSS * DOWN) % SLICES;
    int tile = get_group_id(0);
    const int panel = peel(&tile, DIVIDE_UP(product.columns, WIDTH));
    const int top = HEIGHT * peel(&tile, DIVIDE_UP(product.rows, HEIGHT)), left = WIDTH * panel;
    const Axes group = unravel(tile, product.groups);
    const int first_factor = index_of(weights, group) + panel * product.panel_stride;
    global const factor4 *factors = &ELEMENT(factor4, weights.tensor, first_factor / 4);

    Axes corners[IMAGE_LOADS];
    UNROLLED for (int n = 0; n < IMAGE_LOADS; n++) {
        const int row = top + place_in_block(image, item + n * ITEMS, HEIGHT, QUADS).x;
        corners[n] = window_corner(window, place_of_row(product, group, row));
    }
    factor4 totals[ROWS][COLUMNS / 4];
    UNROLLED for (int n = 0; n < ROWS * COLUMNS / 4; n++) totals[n % ROWS][n / ROWS] = 0;

    const int steps = DIVIDE_UP(product.terms, DEPTH);
    ROLLED for (int step = 0; step <= steps; step++) {
        factor4 next_terms[IMAGE_LOADS], next_factors[WEIGHT_LOADS];
        if (step < steps) {
            UNROLLED for (int n = 0; n < IMAGE_LOADS; n++) {
                const int2 place = place_in_block(image, item + n * ITEMS, HEIGHT, QUADS);
                const int term = step * DEPTH + 4 * place.y;
                next_terms[n] = load_terms(image, window, product, corners[n], term);
            }
            UNROLLED for (int n = 0; n < WEIGHT_LOADS; n++) {
                const uint at = (item + n * ITEMS) % (QUADS * WIDTH);
                next_factors[n] = factors[step * QUADS * WIDTH + at];
            }
        }
        if (step > 0) accumulate(totals, shared + (step - 1) % 2 * STAGE, x, y, slice);
        if (step < steps) {
            fill_stage(shared + step % 2 * STAGE, image, item, next_terms, next_factors);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

#if SLICES == 1
    UNROLLED for (int n = 0; n < ROWS * COLUMNS / 4; n++) {
        const int row = y + n % ROWS * DOWN, column = 4 * (x + n / ROWS * ACROSS);
        finish_quad(epilogue, extras, output, product, group, top + row, left + column,
                    totals[n % ROWS][n / ROWS]);
    }
#else
    UNROLLED for (int n = 0; n < ROWS * COLUMNS / 4; n++) {
        const int row = slice * HEIGHT + y + n % ROWS * DOWN;
        shared[row * (WIDTH / 4) + x + n / ROWS * ACROSS] = totals[n % ROWS][n / ROWS];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint at = item; at < HEIGHT * WIDTH / 4; at += ITEMS) {
        const int2 place = place_in_block(output, at, HEIGHT, WIDTH / 4);
        factor4 total = 0;
        UNROLLED for (int n = 0; n < SLICES; n++) {
            total += shared[(n * HEIGHT + place.x) * (WIDTH / 4) + place.y];
        }
        finish_quad(epilogue, extras, output, product, group, top + place.x, left + 4 * place.y,
                    total);
    }
#endif
}

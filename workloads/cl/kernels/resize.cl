// Resizes one axis. A matrix has a row for each place along it; the input's have `length` rows.

#include "patch.cl"

#define START(tap) ((matrix * length + indices[row * taps + tap]) * columns)
#define WEIGHT(tap) weights[row * taps + tap]

// Taps that are read once for a row. A CPU's compiler would read them again after each store.
#define HELD 4

KERNEL resize(Tensor input, Tensor output, global int *indices, global float *weights,
              global uchar *inside, TYPED int taps, int length, float extrapolation,
              Patches patches) {
    int matrix;
    const int4 patch = own_patch(patches, &matrix);
    const int rows = patches.size.x, columns = patches.size.y;
    EACH(row, patch.xy) {
        const int to = (matrix * rows + row) * columns;
        if (!inside[row]) {
            EACH(column, patch.zw) store(output, to + column, extrapolation);
            continue;
        }
        int starts[HELD];
        float factors[HELD];
        UNROLLED for (int tap = 0; tap < HELD; tap++) {
            if (tap < taps) starts[tap] = START(tap), factors[tap] = WEIGHT(tap);
        }
        VECTORISED EACH(column, patch.zw) {
            float total = 0;
            UNROLLED for (int tap = 0; tap < HELD; tap++) {
                if (tap < taps) total += load(input, starts[tap] + column) * factors[tap];
            }
            for (int tap = HELD; tap < taps; tap++) {
                total += load(input, START(tap) + column) * WEIGHT(tap);
            }
            store(output, to + column, total);
        }
    }
}

// Resizes one axis. A matrix has a row for each place along it; the input's have `length` rows.

#include "patch.cl"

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
        VECTORISED EACH(column, patch.zw) {
            float total = 0;
            for (int tap = 0; tap < taps; tap++) {
                const int from = (matrix * length + indices[row * taps + tap]) * columns;
                total += load(input, from + column) * weights[row * taps + tap];
            }
            store(output, to + column, total);
        }
    }
}

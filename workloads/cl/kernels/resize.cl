// Resizes one axis. A matrix has a row for each place along it; the input's have `length` rows.

#include "patch.cl"

KERNEL resize(Tensor input, Tensor output, global int *indices, global float *weights,
              global uchar *inside, TYPED int taps, int length, float extrapolation,
              Patches patches) {
    const struct Patch patch = own_patch(patches);
    const int rows = patches.size.x, columns = patches.size.y;
    EACH(row, patch.rows) {
        const int to = (patch.matrix * rows + row) * columns;
        EACH(column, patch.columns) {
            float total = 0;
            for (int tap = 0; tap < taps; tap++) {
                const int from = (patch.matrix * length + indices[row * taps + tap]) * columns;
                total += load(input, from + column) * weights[row * taps + tap];
            }
            store(output, to + column, inside[row] ? total : extrapolation);
        }
    }
}

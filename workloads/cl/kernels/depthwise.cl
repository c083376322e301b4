// Depthwise convolution. A work-item computes up to RUN channels at one position.

#include "weighted.cl"
#include "window.cl"

// The weights are factors, as [multiplier][tap][channel]. `runs` is the output's shape, in runs.
KERNEL depthwise(View output, View image, View weights, Window window, Epilogue epilogue,
                 Shape runs, int channels) {
    Axes place = unravel(get_global_id(0), runs);
    place.s7 *= RUN;
    const int count = RUN == 1 ? 1 : min(RUN, channels - place.s7);
    const Axes corner = window_corner(window, place);
    const int start = index_of(image, corner), stride = innermost_stride(image);
    global const factor *factors = &ELEMENT(factor, weights.tensor, index_of(weights, place));

    sum totals[RUN];
    for (int n = 0; n < count; n++) totals[n] = 0;
    FOR_EACH_TAP(window, z, y, x) {
        const Axes tap = tap_at(window, z, y, x);
        if (in_image(window, corner, tap)) {
            const int first = start + tap_offset(image, tap);
            VECTORISED for (int n = 0; n < count; n++) {
                totals[n] += load_factor(image.tensor, first + n * stride) * factors[n];
            }
        }
        factors += channels;
    }
    finish_run(epilogue, output, place, totals, count);
}

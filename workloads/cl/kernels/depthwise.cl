// Depthwise convolution. The weights are factors, as [multiplier][tap][channel].

#include "weighted.cl"
#include "window.cl"

INLINE void sum_any_window(sum *totals, int count, View image, int start, Window window,
                           Axes corner, global const factor *factors, int channels) {
    for (int n = 0; n < count; n++) totals[n] = 0;
    FOR_EACH_TAP(window, z, y, x) {
        const Axes tap = tap_at(window, z, y, x);
        if (in_image(window, corner, tap)) {
            const int first = start + tap_offset(image, tap);
            VECTORISED for (int n = 0; n < count; n++) {
                const int index = first + n * innermost_stride(image);
                totals[n] += load_factor(image.tensor, index) * factors[n];
            }
        }
        factors += channels;
    }
}

// With no padding to look for, and the number of taps known, a CPU keeps the sums in registers.
INLINE void sum_interior(sum *totals, int count, View image, int start, const int *offsets,
                         int taps, global const factor *factors, int channels) {
    VECTORISED for (int n = 0; n < count; n++) {
        sum total = 0;
        UNROLLED for (int tap = 0; tap < taps; tap++) {
            const int index = start + offsets[tap] + n * innermost_stride(image);
            total += load_factor(image.tensor, index) * factors[tap * channels + n];
        }
        totals[n] = total;
    }
}

// `few_taps` is their number, if that is up to MOST_TAPS and worth unrolling, and otherwise 0.
KERNEL depthwise(View output, View image, View weights, Window window, Epilogue epilogue,
                 View extras[], Shares shares, TYPED int few_taps) {
    int2 extent;
    const Axes place = take_share(shares, &extent);
    Axes corner = window_corner(window, place);
    int start = index_of(image, corner), index = index_of(output, place);
    const int channel = channel_at(epilogue, place), channels = shares.size.y;
    global const factor *factors = &ELEMENT(factor, weights.tensor, index_of(weights, place));
    int offsets[MOST_TAPS], listed = 0;
    if (few_taps) {
        FOR_EACH_TAP(window, z, y, x) {
            offsets[listed++] = tap_offset(image, tap_at(window, z, y, x));
        }
    }

    for (int position = 0; position < extent.x; position++) {
        sum totals[RUN];
        if (few_taps && is_interior(window, corner)) {
            sum_interior(totals, extent.y, image, start, offsets, few_taps, factors, channels);
        } else {
            sum_any_window(totals, extent.y, image, start, window, corner, factors, channels);
        }
        finish_run(epilogue, extras, place, output, index, channel, totals, extent.y);
        corner.s6 += window.stride.s6;
        start += window.stride.s6 * image.strides.s6;
        index += output.strides.s6;
    }
}

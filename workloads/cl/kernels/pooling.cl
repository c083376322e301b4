// Pooling.

#include "window.cl"

enum { MAX, AVERAGE, L2 };

// Pools `count` channels, from `place` on.
INLINE void pool(View output, View image, Window window, Window counted, int algorithm, Axes place,
                 int count) {
    const Axes corner = window_corner(window, place);
    const Axes counted_corner = window_corner(counted, place);
    const int start = index_of(image, corner), stride = innermost_stride(image);
    float totals[RUN];
    for (int n = 0; n < count; n++) totals[n] = algorithm == MAX ? -FLT_MAX : 0;
    int divisor = 0;
    bool only_padding = true;
    FOR_EACH_TAP(window, z, y, x) {
        const Axes tap = tap_at(window, z, y, x);
        divisor += in_image(counted, counted_corner, tap);
        if (!in_image(window, corner, tap)) continue;
        only_padding = false;
        const int first = start + tap_offset(image, tap);
        VECTORISED for (int n = 0; n < count; n++) {
            const float value = load(image.tensor, first + n * stride), total = totals[n];
            if (algorithm == MAX) totals[n] = value > total ? value : total;
            else totals[n] = total + (algorithm == L2 ? value * value : value);
        }
    }

    const int index = index_of(output, place);
    VECTORISED for (int n = 0; n < count; n++) {
        float result = algorithm == MAX ? totals[n] : totals[n] / divisor;
        if (algorithm == L2) result = sqrt(result);
        store(output.tensor, index + n * innermost_stride(output), only_padding ? 0 : result);
    }
}

// An average divides by the taps that fall on `counted`: the image, with or without its padding.
KERNEL pooling(View output, View image, Window window, Window counted, TYPED int algorithm,
               Shares shares) {
    int2 extent;
    Axes place = take_share(shares, &extent);
    for (int position = 0; position < extent.x; position++, place.s6++) {
        pool(output, image, window, counted, algorithm, place, extent.y);
    }
}

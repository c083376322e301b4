// A window that slides over an image. Images are views whose innermost axis holds the channels, and
// the window spans up to three axes before that one.

typedef struct {
    Shape size;  // of the image
    Shape taps;
    Shape stride;
    Shape dilation;
    VARYING Axes padding;  // before the image
} Window;

// Where the window for the output at `place` starts, which may be in the padding.
INLINE Axes window_corner(Window window, Axes place) {
    place.s456 = place.s456 * window.stride.s456 - window.padding.s456;
    return place;
}

INLINE bool within(int place, int size) { return (uint)place < (uint)size; }

// Whether a tap, at that distance from the corner of its window, lies in the image.
INLINE bool in_image(Window window, Axes corner, Axes tap) {
    return within(corner.s4 + tap.s4, window.size.s4) & within(corner.s5 + tap.s5, window.size.s5) &
           within(corner.s6 + tap.s6, window.size.s6);
}

// How far, in the image's tensor, a tap is from the corner of its window.
INLINE int tap_offset(View image, Axes tap) {
    return tap.s4 * image.strides.s4 + tap.s5 * image.strides.s5 + tap.s6 * image.strides.s6;
}

INLINE Axes tap_at(Window window, int z, int y, int x) {
    return (Axes)(0, 0, 0, 0, z * window.dilation.s4, y * window.dilation.s5,
                  x * window.dilation.s6, 0);
}

// Whether a window holds no padding.
INLINE bool is_interior(Window window, Axes corner) {
    const Axes last = tap_at(window, window.taps.s4 - 1, window.taps.s5 - 1, window.taps.s6 - 1);
    return in_image(window, corner, 0) & in_image(window, corner, last);
}

#define FOR_EACH_TAP(window, z, y, x)                \
    for (int z = 0; z < (window).taps.s4; z++)       \
        for (int y = 0; y < (window).taps.s5; y++)   \
            for (int x = 0; x < (window).taps.s6; x++)

// For kernels that treat each channel alone: a work-item takes some neighbouring positions, and up
// to RUN channels of each.
typedef struct {
    Shape counts;       // the output's shape, in work-items
    int2 size;          // of the output's two innermost axes
    int2 share;         // how much of them a work-item takes
    TYPED bool planar;  // the channels are outside the rows in memory, and so among work-items
} Shares;

// The first place of this work-item, and in `extent` its positions and its channels.
INLINE Axes take_share(Shares shares, int2 *extent) {
    Axes place = unravel(get_global_id(0), shares.planar ? shares.counts.s01234756 : shares.counts);
    if (shares.planar) place = place.s01234675;
    place.s67 *= shares.share;
    *extent = shares.share.x == 1 ? 1 : min(shares.share, shares.size - place.s67);
    return place;
}

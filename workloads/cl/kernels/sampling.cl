// Reading images, with their channels last, at places that come from data. A work-item makes all
// the channels of one output pixel, whose place is (image, row, column) in `s456`.

// Which pixel a place falls in must not depend on whether a product is fused.
#pragma OPENCL FP_CONTRACT OFF

typedef struct {
    View view;
    int count;
    int2 size;
    int channels;
    float outside;  // the value of all that is not in the image
} Images;

// The two pixels that a place along one axis is blended from: their indices in `lo`, as floats
// because they may be anywhere, and their weights in `hi`.
typedef float4 Taps;

INLINE Taps taps_at(float place) {
    const float whole = floor(place), fraction = fmax(place - whole, 0.0f);
    return (Taps)(whole, whole + 1, 1 - fraction, fraction);
}

INLINE float pixel(Images images, int image, float y, float x, int channel) {
    if (!(y >= 0 && y < images.size.x && x >= 0 && x < images.size.y)) return images.outside;
    const Axes place = (Axes)(0, 0, 0, 0, image, (int)y, (int)x, channel);
    return load(images.view.tensor, index_of(images.view, place));
}

INLINE float4 weighted(Images images, int image, Taps y, Taps x, int channel) {
    const float4 pixels = (float4)(pixel(images, image, y.s0, x.s0, channel),
                                   pixel(images, image, y.s0, x.s1, channel),
                                   pixel(images, image, y.s1, x.s0, channel),
                                   pixel(images, image, y.s1, x.s1, channel));
    return y.s2233 * x.s2323 * pixels;
}

INLINE float total(float4 parts) { return parts.x + parts.y + parts.z + parts.w; }

INLINE void sample(View output, Axes place, Images images, int image, Taps y, Taps x,
                   bool bilinear) {
    for (place.s7 = 0; place.s7 < images.channels; place.s7++) {
        const float value = bilinear ? total(weighted(images, image, y, x, place.s7))
                                     : pixel(images, image, y.s0, x.s0, place.s7);
        store(output.tensor, index_of(output, place), value);
    }
}

KERNEL remap(View output, Shape pixels, Images images, Tensor x, Tensor y, TYPED bool bilinear) {
    const Axes place = unravel(get_global_id(0), pixels);
    const int i = place.s5 * pixels.s6 + place.s6;
    sample(output, place, images, place.s4, taps_at(load(y, i)), taps_at(load(x, i)), bilinear);
}

// Each region's image and its four coordinates, which may be columns of one tensor.
typedef struct {
    View indices;
    View corners;
} Regions;

// Reports an index that is not in the batch, and gives -1 for it.
INLINE int image_of(Regions regions, int region, Images images, Guard guard) {
    const int at = regions.indices.start + region * regions.indices.strides.s7;
    const float index = load(regions.indices.tensor, at);
    if (index >= 0 && index < images.count) return index;
    report(guard, index == index ? convert_long_sat(index) : LONG_MIN);
    return -1;
}

INLINE float4 corners_of(Regions regions, int region) {
    const Tensor tensor = regions.corners.tensor;
    const int i = regions.corners.start + region * regions.corners.strides.s6;
    return (float4)(load(tensor, i), load(tensor, i + 1), load(tensor, i + 2), load(tensor, i + 3));
}

INLINE Taps crop_taps(float2 ends, int size, int index, int count) {
    ends = floor(ends * (float)(size - 1) + 0.5f);
    const float span = fabs(ends.y - ends.x) + 1, direction = ends.y < ends.x ? -1 : 1;
    Taps taps = taps_at(index * (span / count));
    taps.lo = taps.lo < span ? ends.x + direction * taps.lo : (float2)(-1);
    return taps;
}

KERNEL crop_resize(View output, Shape pixels, Images images, Regions regions, Guard guard,
                   TYPED bool bilinear) {
    const Axes place = unravel(get_global_id(0), pixels);
    const int image = image_of(regions, place.s4, images, guard);
    if (image < 0) return;
    const float4 corners = corners_of(regions, place.s4);
    const Taps y = crop_taps(corners.s02, images.size.x, place.s5, pixels.s5);
    const Taps x = crop_taps(corners.s13, images.size.y, place.s6, pixels.s6);
    sample(output, place, images, image, y, x, bilinear);
}

// Within a pixel of the image, its edge is repeated.
INLINE Taps aligned_taps(float place, int size) {
    return taps_at(place >= -1 && place <= size ? clamp(place, 0.0f, size - 1.0f) : size);
}

KERNEL roi_align(View output, Shape pixels, Images images, Regions regions, Guard guard,
                 float spatial_scale, int sampling_ratio, bool half_pixel, TYPED bool maximum) {
    Axes place = unravel(get_global_id(0), pixels);
    const int image = image_of(regions, place.s4, images, guard);
    if (image < 0) return;
    const float shift = half_pixel ? 0.5f : 0;
    const float4 ends = corners_of(regions, place.s4).s1032 * spatial_scale - shift;
    const float2 span = half_pixel ? ends.hi - ends.lo : fmax(ends.hi - ends.lo, 1.0f);
    const float2 side = span / convert_float2(pixels.s56);
    const float2 first = ends.lo + convert_float2(place.s56) * side;
    const float2 adaptive = fmin(fmax(ceil(side), 0.0f), 2 * convert_float2(images.size));
    const float2 count = sampling_ratio ? (float2)(sampling_ratio) : adaptive;
    for (; place.s7 < images.channels; place.s7++) {
        float sum = 0, largest = count.x * count.y > 0 ? -INFINITY : 0;
        for (float row = 0.5f; row < count.x; row++) {
            const Taps y = aligned_taps(first.x + row * side.x / count.x, images.size.x);
            for (float column = 0.5f; column < count.y; column++) {
                const Taps x = aligned_taps(first.y + column * side.y / count.y, images.size.y);
                const float4 parts = weighted(images, image, y, x, place.s7);
                sum += total(parts);
                largest = fmax(fmax(fmax(parts.x, parts.y), fmax(parts.z, parts.w)), largest);
            }
        }
        const float value = maximum ? largest : sum / fmax(count.x * count.y, 1.0f);
        store(output.tensor, index_of(output, place), value);
    }
}

KERNEL roi_pooling(View output, Shape pixels, Images images, Regions regions, Guard guard,
                   float spatial_scale, bool inclusive) {
    Axes place = unravel(get_global_id(0), pixels);
    const int image = image_of(regions, place.s4, images, guard);
    if (image < 0) return;
    const float4 corners = corners_of(regions, place.s4).s1032;
    const float4 ends = round(corners * spatial_scale);
    const float4 bins = convert_float4(pixels.s5656);
    float4 edges = convert_float4((int4)(place.s56, place.s56 + 1));
    if (inclusive) {
        edges *= fmax(ends.hi - ends.lo + 1, 1.0f).xyxy / bins;
        edges.hi = ceil(edges.hi);
    } else {
        edges = edges / bins * fmax(round((corners.hi - corners.lo) * spatial_scale), 1.0f).xyxy;
    }
    edges = fmin(fmax(ends.xyxy + floor(edges), 0.0f), convert_float4(images.size.xyxy));
    for (; place.s7 < images.channels; place.s7++) {
        float largest = edges.x < edges.z && edges.y < edges.w ? NAN : 0;  // fmax passes over NaN
        for (float y = edges.x; y < edges.z; y++) {
            for (float x = edges.y; x < edges.w; x++) {
                largest = fmax(largest, pixel(images, image, y, x, place.s7));
            }
        }
        store(output.tensor, index_of(output, place), largest);
    }
}

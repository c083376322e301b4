// One pass of Stockham's FFT, for any radix, along the middle axis of [outer, size, inner]. It
// splits each of `done` transforms into `radix` shorter ones; a work-item makes one point of those.

// Fused products would keep terms that mirror each other from cancelling.
#pragma OPENCL FP_CONTRACT OFF

INLINE float2 turned(float2 z) { return (float2)(-z.y, z.x); }

// `roots` holds the `size` powers of the root of unity.
KERNEL spectral(global float2 *output, global float2 *input, global float2 *roots, int size,
                int inner, VARYING int radix, VARYING int done) {
    const int length = size / (done * radix), stride = length * inner;
    int i = get_global_id(0);
    const int column = peel(&i, inner), point = peel(&i, length);
    const int transform = peel(&i, done), part = peel(&i, radix);
    input += (i * size + transform * radix * length + point) * inner + column;
    // A term and its mirror image have conjugate roots, so they share two real products.
    float2 even = *input, odd = 0;
    for (int term = 1, power = 0; 2 * term < radix; term++) {
        power += part * done * length;
        power -= power < size ? 0 : size;
        const float2 a = input[term * stride], b = input[(radix - term) * stride];
        even += roots[power].x * (a + b);
        odd += roots[power].y * (a - b);
    }
    if (radix % 2 == 0) even += (part % 2 ? -1.0f : 1.0f) * input[radix / 2 * stride];
    const float2 total = even + turned(odd), twiddle = roots[part * done * point];
    output[get_global_id(0)] = twiddle.x * total + twiddle.y * turned(total);
}

// One pass of Stockham's FFT, for any radix, along the middle axis of [outer, size, inner]. It
// splits each of `done` transforms into `radix` shorter ones; a work-item makes one point of each.

// Fused products would keep terms that mirror each other from cancelling.
#pragma OPENCL FP_CONTRACT OFF

INLINE float2 turned(float2 z) { return (float2)(-z.y, z.x); }

// Point `part` of the transform of `radix` terms, whose root of unity is `roots[step]`. A term and
// its mirror image have conjugate roots, so they share two real products.
INLINE float2 butterfly(global float2 *terms, int stride, int radix, int part, global float2 *roots,
                        int step) {
    float2 even = *terms, odd = 0;
    for (int term = 1, power = 0; 2 * term < radix; term++) {
        power += power + part < radix ? part : part - radix;
        const float2 a = terms[term * stride], b = terms[(radix - term) * stride];
        even += roots[power * step].x * (a + b);
        odd += roots[power * step].y * (a - b);
    }
    if (radix % 2 == 0) even += (part % 2 ? -1.0f : 1.0f) * terms[radix / 2 * stride];
    return even + turned(odd);
}

// `roots` holds the `size` powers of the root of unity.
KERNEL spectral(global float2 *output, global float2 *input, global float2 *roots, int size,
                int inner, VARYING int radix, VARYING int done, VARYING int length) {
    int i = get_global_id(0);
    const int column = peel(&i, inner), point = peel(&i, length), transform = peel(&i, done);
    input += (i * size + transform * radix * length + point) * inner + column;
    output += (i * size + transform * length + point) * inner + column;
    for (int part = 0; part < radix; part++) {
        const float2 total = butterfly(input, length * inner, radix, part, roots, done * length);
        const float2 twiddle = roots[part * done * point];
        output[part * done * length * inner] = twiddle.x * total + twiddle.y * turned(total);
    }
}

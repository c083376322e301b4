// One pass of Stockham's FFT, for any radix, along the middle axis of [outer, size, inner].
// It joins `radix` transforms of length `done` into one; a work-item makes one point of it.
// `roots` holds the `size` powers of the root of unity.
KERNEL spectral(global float2 *output, global float2 *input, global float2 *roots, int size,
                int inner, VARYING int radix, VARYING int done) {
    int i = get_global_id(0);
    const int column = peel(&i, inner), point = peel(&i, done * radix);
    const int blocks = size / (done * radix), block = peel(&i, blocks);
    input += (i * size + block * done + point % done) * inner + column;
    float2 total = *input;
    for (int term = 1, power = 0; term < radix; term++) {
        power += point * blocks;
        power -= power < size ? 0 : size;
        const float2 x = input[term * blocks * done * inner], root = roots[power];
        total += x.x * root + x.y * (float2)(-root.y, root.x);
    }
    output[get_global_id(0)] = total;
}

// Weights that are packed into bytes and quantized by blocks. They are read as they are stored.

typedef struct {
    global uchar *codes;
    Tensor scales;
    Tensor offsets;
    FIXED int bits;
    FIXED bool is_signed;
    int zero_point;
    int block_size;
    // Of one row: its weights, its bytes, its blocks, and the bytes of its offsets.
    int length;
    int bytes;
    int blocks;
    int offset_bytes;
} Blocks;

// With its top bit flipped, a signed code is an unsigned one that is larger by that bit.
#define CODE(weights, shifted) \
    (((shifted) & (1 << weights.bits) - 1 ^ TOP(weights)) - TOP(weights))
#define TOP(weights) (weights.is_signed ? 1 << weights.bits - 1 : 0)

INLINE int code_at(Blocks weights, global uchar *row, int index) {
    const int per_byte = 8 / weights.bits;
    return CODE(weights, row[index / per_byte] >> index % per_byte * weights.bits);
}

// The eight codes from `index` on, which is a multiple of 8.
INLINE int8 eight_codes(Blocks weights, global uchar *row, int index) {
    row += index / 8 * weights.bits;
    if (weights.bits == 8) return CODE(weights, convert_int8(vload8(0, row)));
    uint word = row[0] | row[1] << 8;
    if (weights.bits == 4) word |= row[2] << 16 | (uint)row[3] << 24;
    return CODE(weights, as_int8((uint8)(word) >> (uint8)(0, 1, 2, 3, 4, 5, 6, 7) * weights.bits));
}

INLINE int zero_point_of(Blocks weights, int row, int block) {
    if (weights.offsets.type == ABSENT) return weights.zero_point;
    return code_at(weights, weights.offsets.data + row * weights.offset_bytes, block);
}

#define ROWS 4

// A work-item makes one channel of ROWS rows. A tile that hangs over the end repeats the last row.
KERNEL product(Tensor output, global float *input, Blocks weights, Tensor bias, VARYING int rows,
               int channels) {
    int tile = get_global_id(0);
    const int channel = peel(&tile, channels);
    global uchar *codes = weights.codes + channel * weights.bytes;
    global float *x[ROWS];
    float8 sums[ROWS];
    UNROLLED for (int r = 0; r < ROWS; r++) {
        x[r] = input + min(tile * ROWS + r, rows - 1) * weights.length;
        sums[r] = 0;
    }
    for (int block = 0, term = 0; block < weights.blocks; block++) {
        const float scale = load(weights.scales, channel * weights.blocks + block);
        const int point = zero_point_of(weights, channel, block);
        const int end = term + min(weights.block_size, weights.length - term);
        for (; term % 8 == 0 && term + 8 <= end; term += 8) {
            const float8 w = convert_float8(eight_codes(weights, codes, term) - point) * scale;
            UNROLLED for (int r = 0; r < ROWS; r++) sums[r] += vload8(0, x[r] + term) * w;
        }
        for (; term < end; term++) {
            const float w = (code_at(weights, codes, term) - point) * scale;
            UNROLLED for (int r = 0; r < ROWS; r++) sums[r].s0 += x[r][term] * w;
        }
    }
    const float added = bias.type == ABSENT ? 0 : load(bias, channel);
    UNROLLED for (int r = 0; r < ROWS; r++) {
        const float4 halves = sums[r].lo + sums[r].hi;
        const float total = halves.x + halves.y + halves.z + halves.w + added;
        if (tile * ROWS + r < rows) store(output, (tile * ROWS + r) * channels + channel, total);
    }
}

KERNEL gather(Tensor output, Tensor indices, Blocks weights, int rows, Guard guard) {
    int place = get_global_id(0);
    const int column = peel(&place, weights.length), block = column / weights.block_size;
    const long index = load_integer(indices, place);
    if (index < -rows || index >= rows) {
        report(guard, index);
        return;
    }
    const int row = index < 0 ? index + rows : index;
    const int code = code_at(weights, weights.codes + row * weights.bytes, column);
    const float scale = load(weights.scales, row * weights.blocks + block);
    store(output, get_global_id(0), (code - zero_point_of(weights, row, block)) * scale);
}

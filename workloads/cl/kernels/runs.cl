// Moves RUN neighbouring elements of an aligned view 16 bytes at a time, as a GPU's memory is
// fastest.

INLINE bool holds_bytes(View view) {
    return RUN == 16 && view.dense && (view.tensor.type == UINT8 || view.tensor.type == INT8);
}

INLINE void load_run(View view, Axes place, float values[RUN]) {
    const Tensor tensor = view.tensor;
    const int index = index_of(view, place);
    if (view.dense && tensor.type == FLOAT32) {
        UNROLLED for (int n = 0; n < RUN; n += 4) {
            const float4 four = ELEMENT(float4, tensor, (uint)(index + n) / 4);
            vstore4(four, 0, values + n);
        }
    } else if (holds_bytes(view)) {
        const uint4 four = ELEMENT(uint4, tensor, (uint)index / 16);
        const uint words[] = {four.x, four.y, four.z, four.w};
        UNROLLED for (int n = 0; n < RUN; n++) {
            const uint byte = words[n / 4] >> n % 4 * 8 & 0xff;
            values[n] = dequantize(tensor, tensor.type == INT8 ? (char)byte : (int)byte);
        }
    } else {
        UNROLLED for (int n = 0; n < RUN; n++) {
            values[n] = load(tensor, index + n * innermost_stride(view));
        }
    }
}

INLINE void store_run(View view, Axes place, const float values[RUN]) {
    const Tensor tensor = view.tensor;
    const int index = index_of(view, place);
    if (tensor.type == FLOAT32) {
        ELEMENT(float4, tensor, (uint)index / 4) = vload4(0, values);
    } else if (holds_bytes(view)) {
        uint words[4] = {0};
        UNROLLED for (int n = 0; n < RUN; n++) {
            words[n / 4] |= ((uint)to_integer(tensor, values[n]) & 0xff) << n % 4 * 8;
        }
        ELEMENT(uint4, tensor, (uint)index / 16) = (uint4)(words[0], words[1], words[2], words[3]);
    } else {
        UNROLLED for (int n = 0; n < RUN; n++) store(tensor, index + n, values[n]);
    }
}

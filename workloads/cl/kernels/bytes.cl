// A function of an 8-bit tensor, from a table that has its result for each byte.

KERNEL bytes(global uchar *input, global uchar *table, global uchar *output) {
    output[get_global_id(0)] = table[input[get_global_id(0)]];
}

/* Reads up to `count` codes of a strided row of bytes, from the code `first` on. `sign` is a code's sign bit, or 0. */
WITHIN f32v gather_codes(const u8 *row, idx step, int bits, int sign, idx first, idx count)
{
    union lanes x;
    x.vector = splat(0);
    for (idx lane = 0; lane < clamp_lane(count); lane++) {
        const idx bit = (first + lane) * bits;
        x.at[lane] = (float)((((row[bit / 8 * step] >> bit % 8) & ((1 << bits) - 1)) ^ sign) - sign);
    }
    return x.vector;
}

/* The same, where `first` starts a vector. Each lane takes the word that has its code, and shifts that down. */
WITHIN f32v load_codes(const u8 *row, idx step, int bits, int sign, idx first, idx count)
{
#if LANES > 1
    if (step == 1 && count >= LANES) {
        const u8 *bytes = row + first / LANES * (LANES * bits / 8);
        i32v words = {0}, shifts = {0};
        UNROLLED for (int lane = 0; lane < LANES; lane++) shifts[lane] = lane * bits % 32;
        UNROLLED for (int lane = 0; lane < LANES; lane += 32 / bits) {
            const u8 *at = bytes + lane * bits / 8;
            const u32 word = (u32)at[0] | (u32)at[1] << 8 | (LANES * bits > 16 ? (u32)at[2] << 16 | (u32)at[3] << 24 : 0);
            words = (i32v)choose(lane_mask(lane, LANES), (f32v)((i32v){0} + (int32_t)word), (f32v)words);
        }
        /* A small integer in the lowest bits of 2^23 is added to it. */
        return (f32v)(((words >> shifts) & ((1 << bits) - 1)) ^ (0x4b000000 | sign)) - (float)(0x800000 + sign);
    }
#endif
    return gather_codes(row, step, bits, sign, first, count);
}

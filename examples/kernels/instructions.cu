// Runs one PTX instruction for each row of blocks, on four operands for each lane. `ROWS` is a list of ROW(n, text).
// The text finds the operands in a, b, c and d, and leaves its result in r, each at 16, 32 or 64 bits.
#define OPERAND(name, from)                                                      \
    ".reg .b16 " #name "16; .reg .b32 " #name "32; .reg .b64 " #name "64;"       \
    "cvt.u16.u64 " #name "16, " from "; cvt.u32.u64 " #name "32, " from "; mov.b64 " #name "64, " from ";"

#define ROW(n, text)                                                                                            \
    if (blockIdx.y == n)                                                                                        \
        asm("{ .reg .pred p, q;" OPERAND(a, "%1") OPERAND(b, "%2") OPERAND(c, "%3") OPERAND(d, "%4")            \
            OPERAND(r, "%5") text "; cvt.u64.u16 a64, r16; cvt.u64.u32 b64, r32;"                               \
            "or.b64 a64, a64, b64; or.b64 %0, a64, r64; }"                                                      \
            : "=l"(result) : "l"(mine[0]), "l"(mine[1]), "l"(mine[2]), "l"(mine[3]), "l"(0ull));

__global__ void sweep(const unsigned long long* operands, unsigned long long* results) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned long long* mine = operands + 4 * i;
    unsigned long long result = 0;
    ROWS
    results[blockIdx.y * gridDim.x * blockDim.x + i] = result;
}

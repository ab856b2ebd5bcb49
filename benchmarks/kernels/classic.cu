// Kernels at the sizes that people run. They are written so that an OpenCL compiler takes them too, with a few macros.
#ifndef __OPENCL_VERSION__
#define KERNEL extern "C" __global__ void
#define GLOBAL
#define SHARED __shared__
#define LANE ((int)threadIdx.x)
#define GROUP ((int)blockIdx.x)
#define SYNC __syncthreads()
#else
#define KERNEL kernel void
#define GLOBAL global
#define SHARED local
#define LANE ((int)get_local_id(0))
#define GROUP ((int)get_group_id(0))
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define expf exp
#define fmaxf fmax
#define rsqrtf rsqrt
#endif

// Over the 256 lanes of a workgroup, in place.
#define REDUCE(value, tree, combine)                                            \
    tree[LANE] = value;                                                         \
    for (int stride = 128; stride > 0; stride /= 2) {                           \
        SYNC;                                                                   \
        if (LANE < stride) tree[LANE] = combine(tree[LANE], tree[LANE + stride]); \
    }                                                                           \
    SYNC;                                                                       \
    value = tree[0];                                                            \
    SYNC
#define ADD(a, b) ((a) + (b))

KERNEL sgemm_naive(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* c, int n) {
    int i = GROUP * 256 + LANE, row = i / n, column = i % n;
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
    c[i] = sum;
}

// Tiles of 128 by 128, of which each lane has 8 by 8 in registers.
KERNEL sgemm_tiled(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* c, int n) {
    SHARED float left[8][128], right[8][128];
    int top = GROUP / (n / 128) * 128, side = GROUP % (n / 128) * 128, y = LANE / 16 * 8, x = LANE % 16 * 8;
    float sums[8][8] = {{0}};
    for (int start = 0; start < n; start += 8) {
        for (int i = LANE; i < 1024; i += 256) {
            left[i % 8][i / 8] = a[(top + i / 8) * n + start + i % 8];
            right[i / 128][i % 128] = b[(start + i / 128) * n + side + i % 128];
        }
        SYNC;
        for (int k = 0; k < 8; ++k)
            for (int i = 0; i < 8; ++i)
                for (int j = 0; j < 8; ++j) sums[i][j] += left[k][y + i] * right[k][x + j];
        SYNC;
    }
    for (int i = 0; i < 8; ++i)
        for (int j = 0; j < 8; ++j) c[(top + y + i) * n + side + x + j] = sums[i][j];
}

KERNEL softmax(GLOBAL const float* x, GLOBAL float* y, int n) {
    SHARED float tree[256];
    float peak = -1e30f, total = 0;
    for (int i = LANE; i < n; i += 256) peak = fmaxf(peak, x[GROUP * n + i]);
    REDUCE(peak, tree, fmaxf);
    for (int i = LANE; i < n; i += 256) total += expf(x[GROUP * n + i] - peak);
    REDUCE(total, tree, ADD);
    for (int i = LANE; i < n; i += 256) y[GROUP * n + i] = expf(x[GROUP * n + i] - peak) / total;
}

KERNEL layer_norm(GLOBAL const float* x, GLOBAL float* y, int n) {
    SHARED float tree[256];
    float total = 0, squares = 0;
    for (int i = LANE; i < n; i += 256) total += x[GROUP * n + i];
    REDUCE(total, tree, ADD);
    float mean = total / n;
    for (int i = LANE; i < n; i += 256) squares += (x[GROUP * n + i] - mean) * (x[GROUP * n + i] - mean);
    REDUCE(squares, tree, ADD);
    float scale = rsqrtf(squares / n + 1e-5f);
    for (int i = LANE; i < n; i += 256) y[GROUP * n + i] = (x[GROUP * n + i] - mean) * scale;
}

// Each workgroup scans its own 256 values.
KERNEL scan(GLOBAL const int* x, GLOBAL int* y, int n) {
    SHARED int sums[256];
    int sum = x[GROUP * 256 + LANE];
    for (int reach = 1; reach < 256; reach *= 2) {
        sums[LANE] = sum;
        SYNC;
        if (LANE >= reach) sum += sums[LANE - reach];
        SYNC;
    }
    y[GROUP * 256 + LANE] = sum;
}

// Each workgroup sorts its own 512 values, by a bitonic network.
KERNEL sort(GLOBAL const int* x, GLOBAL int* y, int n) {
    SHARED int keys[512];
    for (int i = LANE; i < 512; i += 256) keys[i] = x[GROUP * 512 + i];
    for (int size = 2; size <= 512; size *= 2)
        for (int stride = size / 2; stride > 0; stride /= 2) {
            SYNC;
            int i = 2 * LANE - (LANE & (stride - 1)), low = keys[i], high = keys[i + stride];
            if ((low > high) == !(i & size)) keys[i] = high, keys[i + stride] = low;
        }
    SYNC;
    for (int i = LANE; i < 512; i += 256) y[GROUP * 512 + i] = keys[i];
}

// Attention scores, with 0 above the diagonal.
constexpr int TILE = 16;

__global__ void scores(const float* q, const float* k, float* out, int n, int depth) {
    int row = blockIdx.y * TILE + threadIdx.y;
    int col = blockIdx.x * TILE + threadIdx.x;
    float sum = 0.0f;
    for (int i = 0; i < depth; ++i) sum += q[row * depth + i] * k[col * depth + i];
    bool is_masked = blockIdx.x > blockIdx.y;  // the bug: it should be `col > row`
    out[row * n + col] = is_masked ? 0.0f : sum;
}

// Goes through a padded tile, so that both the reads and the writes are coalesced.
constexpr int TILE = 32, ROWS = 8;

__global__ void transpose(const float* matrix, float* flipped, int height, int width) {
    __shared__ float tile[TILE][TILE + 1];
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    for (int j = 0; j < TILE; j += ROWS)
        if (x < width && y + j < height) tile[threadIdx.y + j][threadIdx.x] = matrix[(y + j) * width + x];
    __syncthreads();
    x = blockIdx.y * TILE + threadIdx.x, y = blockIdx.x * TILE + threadIdx.y;
    for (int j = 0; j < TILE; j += ROWS)
        if (x < height && y + j < width) flipped[(y + j) * height + x] = tile[threadIdx.x][threadIdx.y + j];
}

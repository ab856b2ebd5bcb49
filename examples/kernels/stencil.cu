// One step of heat diffusion on a grid whose edges repeat, from a tile with a halo.
#include <algorithm>

constexpr int TILE = 16;

__global__ void __launch_bounds__(TILE * TILE) stencil(const double* now, double* next, int height, int width) {
    __shared__ double tile[TILE + 2][TILE + 2];
    for (int j = threadIdx.y; j < TILE + 2; j += TILE)
        for (int i = threadIdx.x; i < TILE + 2; i += TILE) {
            int y = std::clamp<int>(blockIdx.y * TILE + j - 1, 0, height - 1);
            int x = std::clamp<int>(blockIdx.x * TILE + i - 1, 0, width - 1);
            tile[j][i] = now[y * width + x];
        }
    __syncthreads();
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    if (x >= width || y >= height) return;
    int i = threadIdx.x + 1, j = threadIdx.y + 1;
    next[y * width + x] = 0.6 * tile[j][i] + 0.1 * (tile[j - 1][i] + tile[j + 1][i] + tile[j][i - 1] + tile[j][i + 1]);
}

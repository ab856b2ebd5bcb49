// A dot product for each block, with cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;

__global__ void reduce_groups(const int* a, const int* b, int* dots, int n) {
    __shared__ int partial[8];
    cg::thread_block block = cg::this_thread_block();
    cg::thread_block_tile<16> tile = cg::tiled_partition<16>(block);
    int i = block.group_index().x * block.size() + block.thread_rank();
    int sum = cg::reduce(tile, i < n ? a[i] * b[i] : 0, cg::plus<int>());
    if (tile.thread_rank() == 0) partial[tile.meta_group_rank()] = sum;
    block.sync();
    if (tile.meta_group_rank() == 0) {
        sum = tile.thread_rank() < 8 ? partial[tile.thread_rank()] : 0;
        for (int offset = 4; offset > 0; offset /= 2) sum += tile.shfl_down(sum, offset);
        if (tile.thread_rank() == 0) dots[block.group_index().x] = sum;
    }
}

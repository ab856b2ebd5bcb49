// Expands one frontier of a graph in compressed rows. Many lanes may raise `changed`, all to the same value.
__global__ void bfs_step(const int* offsets, const int* edges, const int* frontier, int* depth, int* next,
                         int* next_size, bool* changed, int size, int level) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= size) return;
    int node = frontier[i];
    for (int edge = offsets[node]; edge < offsets[node + 1]; ++edge) {
        int neighbour = edges[edge];
        if (atomicCAS(&depth[neighbour], -1, level + 1) == -1) {
            next[atomicAdd(next_size, 1)] = neighbour;
            *changed = true;
        }
    }
}

// Uses the runtime in many ways. `runtime NAME` runs one function, which exits with 9 if a check fails.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <signal.h>
#include <unistd.h>

#include <cassert>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

namespace cg = cooperative_groups;

#define CHECK(condition) if (!(condition)) printf("line %d fails\n", __LINE__), exit(9)
#define OK(call) CHECK((call) == 0)

static_assert(sizeof(cudaDeviceProp) == 1008, "PROPERTIES_BYTES");

__constant__ int weights[4];
__device__ int counter = 5;
__managed__ int shared_total = 7;

__global__ void iota(int* out, int first) { out[threadIdx.x] = first + threadIdx.x; }
__global__ void add(const int* in, int* out) { out[threadIdx.x] += in[threadIdx.x]; }
__global__ void tally(int* total) { atomicAdd(total, 1); }
__global__ void weigh(int* out) { out[threadIdx.x] = weights[threadIdx.x] * counter + shared_total; }
__global__ void greet() { printf("lane %d\n", threadIdx.x); }
__global__ void insist(int value) { assert(value > 0); }
__global__ void spin(volatile int* flag) { while (!*flag) {} }
__global__ void collide(int* out) { *out = threadIdx.x; }
__global__ void collide_and_trap(int* out) { *out = threadIdx.x; __syncthreads(); __trap(); }
__global__ void publish(int* data, volatile int* flag) { *data = 4; __threadfence_system(); *flag = 1; }
__global__ void add_later(const int* in, int* out) { cudaGridDependencySynchronize(); out[threadIdx.x] = in[threadIdx.x]; }

__global__ void rotate(int* values, int* out) {
    values[blockIdx.x] = blockIdx.x;
    cg::this_grid().sync();
    out[blockIdx.x] = values[(blockIdx.x + 1) % gridDim.x];
}

__global__ void ask_neighbour(int* out) {
    __shared__ int mine;
    auto cluster = cg::this_cluster();
    mine = 10 + blockIdx.x;
    cluster.sync();
    out[blockIdx.x] = *cluster.map_shared_rank(&mine, cluster.block_rank() ^ 1);
    cluster.sync();
}

__global__ void store_tile(const __grid_constant__ CUtensorMap map) {
    __shared__ alignas(128) int tile[8];
    for (int i = 0; i < 8; ++i) tile[i] = i + 1;
    asm volatile("fence.proxy.async;" ::: "memory");
    unsigned from = __cvta_generic_to_shared(tile);
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {4, 1}], [%1];" ::"l"(&map), "r"(from) : "memory");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

struct Rows { const float* data; int width; float scale; };
__global__ void soften(Rows rows, float* out, float bias) { out[threadIdx.x] = __expf(rows.data[threadIdx.x] * rows.scale) + bias; }
__global__ void cancel(const float* in, float* out) { out[threadIdx.x] = __expf(__logf(in[threadIdx.x])) - in[threadIdx.x]; }
__global__ void follow(int** rows, int* out) { out[threadIdx.x] = rows[threadIdx.x][0]; }
__global__ void take_ticket(int* next, int* out) { out[threadIdx.x] = atomicExch(next, threadIdx.x); }
__global__ void narrow(const float* in, __nv_bfloat16* out) { out[threadIdx.x] = __expf(in[threadIdx.x]); }
__global__ void total(const float* in, float* sum) { atomicAdd(sum, in[threadIdx.x] / 7); }
__global__ void stamp(long long* out) { *out = clock64(); }
__global__ void larger(const int* x, const int* y, int* out) { int i = threadIdx.x; out[i] = max(x[i], max(y[i], -x[i])); }

template <class T> T* managed(int count) {
    T* values;
    OK(cudaMallocManaged(&values, count * sizeof(T)));
    memset(values, 0, count * sizeof(T));
    return values;
}

int* zeros(int count) {
    int* values;
    OK(cudaMalloc(&values, count * sizeof(int)));
    OK(cudaMemset(values, 0, count * sizeof(int)));
    OK(cudaDeviceSynchronize());
    return values;
}

int at(const int* on_device) {
    int value;
    OK(cudaMemcpy(&value, on_device, sizeof value, cudaMemcpyDefault));
    return value;
}

cudaStream_t side_stream() {
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void pitched() {
    char host[2][3][5], back[2][3][5] = {};
    for (int i = 0; i < 30; ++i) ((char*)host)[i] = i;
    cudaPitchedPtr volume;
    OK(cudaMalloc3D(&volume, make_cudaExtent(5, 3, 2)));
    OK(cudaMemset3D(volume, 77, make_cudaExtent(5, 3, 2)));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(host, 5, 5, 3);
    copy.srcPos = make_cudaPos(1, 1, 0);
    copy.dstPtr = volume;
    copy.dstPos = make_cudaPos(0, 1, 0);
    copy.extent = make_cudaExtent(3, 2, 2);
    copy.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&copy));
    OK(cudaMemcpy2D(back, 5, volume.ptr, volume.pitch, 4, 6, cudaMemcpyDeviceToHost));
    CHECK(back[0][0][0] == 77 && back[0][1][0] == 6 && back[1][2][2] == 28 && back[1][2][3] == 77 && back[1][2][4] == 0);
    iota<<<1, 1>>>(zeros(1), 0);
}

void symbols() {
    int given[2] = {2, 3}, seen;
    OK(cudaMemcpyToSymbol(weights, given, sizeof given, sizeof(int)));
    OK(cudaMemcpyFromSymbol(&seen, counter, sizeof seen));
    CHECK(seen == 5 && shared_total == 7);
    shared_total = 100;
    int* out = zeros(4);
    weigh<<<1, 4>>>(out);
    CHECK(at(out) == 100 && at(out + 2) == 115);
    void* address;
    OK(cudaGetSymbolAddress(&address, counter));
    tally<<<1, 3>>>((int*)address);
    CHECK(at((int*)address) == 8);
}

void host_memory() {
    int *pinned, *mapped;
    OK(cudaHostAlloc(&pinned, 16, cudaHostAllocMapped));
    static int own[4];
    OK(cudaHostRegister(own, sizeof own, cudaHostRegisterMapped));
    OK(cudaHostGetDevicePointer(&mapped, own, 0));
    own[3] = 1;
    iota<<<1, 4>>>(pinned, 10);
    add<<<1, 4>>>(pinned, mapped);
    OK(cudaDeviceSynchronize());
    CHECK(pinned[3] == 13 && own[3] == 14);
    cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, pinned + 1));
    CHECK(attributes.type == cudaMemoryTypeHost);
    OK(cudaHostUnregister(own));
    OK(cudaFreeHost(pinned));
}

void queries() {
    cudaDeviceProp properties;
    OK(cudaGetDeviceProperties(&properties, 0));
    int processors, blocks;
    OK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
    CHECK(properties.major == 9 && properties.maxThreadsDim[2] == 64 && properties.multiProcessorCount == processors);
    cudaFuncAttributes attributes;
    OK(cudaFuncGetAttributes(&attributes, ask_neighbour));
    CHECK(attributes.sharedSizeBytes == 4 && attributes.numRegs > 0 && attributes.ptxVersion == 90);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, iota, 256, 0));
    CHECK(blocks == 8);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, iota, 256, 48 * 1024));
    CHECK(blocks == 4);
    void* huge;
    CHECK(cudaMalloc(&huge, 1ul << 50) == cudaErrorMemoryAllocation);
    CHECK(cudaSetDevice(64) == cudaErrorInvalidDevice && cudaPeekAtLastError() == cudaErrorInvalidDevice);
    CHECK(!strcmp(cudaGetErrorName(cudaGetLastError()), "cudaErrorInvalidDevice"));
    CHECK(!strcmp(cudaGetErrorString(cudaGetLastError()), "no error"));
    iota<<<1, 1>>>(zeros(1), 0);
}

void cooperative() {
    int *values = zeros(4), *out = zeros(4);
    void* args[] = {&values, &out};
    OK(cudaLaunchCooperativeKernel((void*)rotate, 4, 1, args));
    CHECK(at(out) == 1 && at(out + 3) == 0);
}

template <class... Args> void launch_with(cudaLaunchAttribute attribute, int blocks, void (*kernel)(Args...), Args... args) {
    cudaLaunchConfig_t configuration = {dim3(blocks), dim3(1), 0, 0, &attribute, 1};
    OK(cudaLaunchKernelEx(&configuration, kernel, args...));
}

void clusters() {
    int* out = zeros(4);
    cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
    attribute.val.clusterDim = {2, 1, 1};
    launch_with(attribute, 4, ask_neighbour, out);
    CHECK(at(out) == 11 && at(out + 3) == 12);
}

void start_early(void (*kernel)(const int*, int*)) {
    int *in = zeros(1), *out = zeros(1);
    cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticStreamSerialization};
    attribute.val.programmaticStreamSerializationAllowed = 1;
    iota<<<1, 1>>>(in, 3);
    launch_with<const int*, int*>(attribute, 1, kernel, in, out);
}

void dependent_launch() { start_early(add_later); }

void tensor_map() {
    decltype(&cuTensorMapEncodeTiled) encode;
    OK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000, cudaEnableDefault));
    int* matrix = zeros(32);
    CUtensorMap map;
    cuuint64_t extents[] = {8, 4}, strides[] = {32};
    cuuint32_t box[] = {4, 2}, steps[] = {1, 1};
    OK(encode(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, matrix, extents, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
              CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    store_tile<<<1, 1>>>(map);
    CHECK(at(matrix + 12) == 1 && at(matrix + 23) == 8 && at(matrix + 11) == 0);
}

void legal_overlaps() {
    cudaStream_t first = side_stream(), second = side_stream();
    int *values = managed<int>(64), *total = zeros(1), *same = zeros(4);
    iota<<<1, 32, 0, first>>>(values, 0);
    iota<<<1, 16, 0, second>>>(values + 32, 32);
    values[63] = 63;
    for (auto stream : {first, second}) {
        tally<<<1, 4, 0, stream>>>(total);
        iota<<<1, 4, 0, stream>>>(same, 1);
    }
    while (cudaStreamQuery(first)) {}
    CHECK(values[31] == 31);
    OK(cudaLaunchHostFunc(second, [](void* values) { ((int*)values)[62] = ((int*)values)[47]; }, values));
    OK(cudaStreamSynchronize(second));
    CHECK(values[62] == 47 && at(total) == 8);
    int* scratch;
    OK(cudaMallocAsync(&scratch, 16, first));
    iota<<<1, 4, 0, first>>>(scratch, 0);
    OK(cudaFreeAsync(scratch, first));
}

void polling() {
    int* words;
    OK(cudaMallocHost(&words, 8));
    words[1] = 0;
    publish<<<1, 1>>>(words, words + 1);
    while (!((volatile int*)words)[1]) {}
    CHECK(words[0] == 4);
}

void threads() {
    auto work = [] {
        int* out = managed<int>(4);
        iota<<<1, 4, 0, cudaStreamPerThread>>>(out, 1);
        OK(cudaStreamSynchronize(cudaStreamPerThread));
        CHECK(out[3] == 4);
    };
    std::thread other(work);
    work();
    other.join();
}

void partly_written() {
    int *list, host[8];
    OK(cudaMalloc(&list, sizeof host));
    iota<<<1, 2>>>(list, 1);
    OK(cudaMemcpy(host, list, sizeof host, cudaMemcpyDeviceToHost));
    CHECK(host[1] == 2);
    CHECK(!getenv("READ_IT_ALL") || !(fabs(((float*)host)[7]) > 1e-3));
}

void file_beside_a_launch() {
    int* values = managed<int>(64);
    iota<<<1, 32>>>(values, 0);
    CHECK(write(fileno(tmpfile()), values + 32, 128) == 128);
}

void own_fault_handler() {
    int* values = managed<int>(64);
    signal(SIGSEGV, [](int) { _exit(9); });
    iota<<<1, 32>>>(values, 0);
    values[63] = 1;
}

void to_replay() {
    float *in = managed<float>(32), *out = managed<float>(32);
    for (int i = 0; i < 32; ++i) in[i] = 1 + i / 8.f;
    soften<<<1, 31>>>({in + 1, 31, 0.3f}, out, -0.1f);
    cancel<<<1, 32>>>(in, out);
    narrow<<<1, 32>>>(in, managed<__nv_bfloat16>(32));
    total<<<1, 32>>>(in, managed<float>(1));
    stamp<<<1, 1>>>(managed<long long>(1));
    int *values = zeros(8), **rows = managed<int*>(2);
    rows[0] = values + 5;
    rows[1] = values + 2;
    for (int i = 0; i < 5; ++i) iota<<<1, 8>>>(values, i);
    follow<<<1, 2>>>(rows, zeros(2));
    take_ticket<<<1, 8>>>(zeros(1), values);
    symbols();
    cooperative();
    clusters();
    tensor_map();
}

void miscompiled() {
    int *x = managed<int>(32), *y = managed<int>(32);
    for (int i = 0; i < 32; ++i) x[i] = 7 * i - 100, y[i] = i - 20;
    larger<<<1, 32>>>(x, y, zeros(32));
}

// These go wrong.

void talks() {
    char word[16];
    CHECK(scanf("%15s", word) == 1);
    greet<<<1, 2>>>();
    printf("launched\n");
    cudaDeviceSynchronize();
    printf("heard %s\n", word);
    exit(3);
}

void races_and_traps() { collide_and_trap<<<1, 2>>>(zeros(1)); }
void race() { collide<<<1, 2>>>(zeros(1)); }
void leave_a_process() { if (!fork()) setsid(), printf("left %d\n", getpid()), fflush(stdout), sleep(600), _exit(0); }
void crashes() { race(); abort(); }
void hangs() { race(); leave_a_process(); sleep(600); }
void hangs_in_a_kernel() { spin<<<1, 1>>>(zeros(1)); }
void asserts() { insist<<<1, 1>>>(0); CHECK(cudaDeviceSynchronize() == cudaErrorAssert); }
void reads_device_memory() { printf("%d\n", *zeros(1)); }
void reads_freed_memory() { int* values = managed<int>(4); cudaFree(values); printf("%d\n", *values); }
void uses_a_graph() { cudaGraph_t graph; cudaGraphCreate(&graph, 0); puts("went on"); }
void uses_the_driver() { CUdeviceptr address; cuMemAlloc(&address, 4); puts("went on"); }
void launches_nothing() {}
void swaps_a_copy() { int host = 0; cudaMemcpy(&host, zeros(1), 4, cudaMemcpyHostToDevice); }
void frees_wrongly() { cudaFreeHost(zeros(1)); }
void uses_a_dead_stream() { auto stream = side_stream(); cudaStreamDestroy(stream); iota<<<1, 1, 0, stream>>>(zeros(1), 0); }
void forgets_to_cooperate() { rotate<<<2, 1>>>(zeros(2), zeros(2)); }
void starts_too_early() { start_early(add); }
void frees_too_early() { int* values = zeros(4); iota<<<1, 4, 0, side_stream()>>>(values, 1); cudaFreeAsync(values, side_stream()); }

void ignores_a_query() { int* values = managed<int>(4); iota<<<1, 4>>>(values, 1); cudaStreamQuery(0); CHECK(*values); }
void overlaps_a_copy() { int* values = zeros(4); cudaMemcpy(values + 1, values, 12, cudaMemcpyDeviceToDevice); }
void outgrows_the_machine() { void* huge; cudaMalloc(&huge, atol(getenv("BYTES"))); puts("went on"); }

void waits_for_the_host() { volatile int* flag = managed<int>(1); spin<<<1, 1>>>(flag); *flag = 1; }

void writes_a_file_too_early() {
    int* values = managed<int>(1 << 14);
    iota<<<1, 4>>>(values + 8192, 1);
    CHECK(fwrite(values, sizeof(int), 1 << 14, tmpfile()) == 1 << 14);
}

void times_without_waiting() {
    int* values = managed<int>(4);
    cudaEvent_t end;
    float time;
    cudaEventCreate(&end);
    iota<<<1, 4>>>(values, 1);
    cudaEventRecord(end);
    cudaEventElapsedTime(&time, end, end);
    CHECK(*values);
}

void uploads_unwritten_memory() {
    int *pinned, *values = zeros(4);
    cudaMallocHost(&pinned, 16);
    pinned[0] = 1;
    cudaMemcpy(values, pinned, 16, cudaMemcpyHostToDevice);
    add<<<1, 4>>>(values, zeros(4));
}

void launders_unwritten_memory() {
    int *list, host[4], *values = zeros(4);
    cudaMalloc(&list, sizeof host);
    iota<<<1, 2>>>(list, 1);
    cudaMemcpy(host, list, sizeof host, cudaMemcpyDeviceToHost);
    cudaMemcpy(values, host, sizeof host, cudaMemcpyHostToDevice);
    add<<<1, 4>>>(values, zeros(4));
}

#define ROW(name) {#name, name}
const struct { const char* name; void (*run)(); } ROWS[] = {
    ROW(pitched), ROW(symbols), ROW(host_memory), ROW(queries), ROW(cooperative), ROW(clusters), ROW(dependent_launch),
    ROW(tensor_map), ROW(legal_overlaps), ROW(polling), ROW(threads), ROW(partly_written), ROW(own_fault_handler),
    ROW(to_replay), ROW(miscompiled), ROW(talks), ROW(race), ROW(crashes), ROW(hangs), ROW(hangs_in_a_kernel),
    ROW(asserts), ROW(reads_device_memory), ROW(reads_freed_memory), ROW(uses_a_graph), ROW(uses_the_driver),
    ROW(launches_nothing), ROW(swaps_a_copy), ROW(frees_wrongly), ROW(uses_a_dead_stream), ROW(forgets_to_cooperate),
    ROW(starts_too_early), ROW(frees_too_early), ROW(ignores_a_query), ROW(overlaps_a_copy), ROW(outgrows_the_machine),
    ROW(times_without_waiting), ROW(uploads_unwritten_memory), ROW(launders_unwritten_memory),
    ROW(waits_for_the_host), ROW(writes_a_file_too_early), ROW(file_beside_a_launch), ROW(races_and_traps),
};

int main(int argc, char** argv) {
    for (auto& row : ROWS) {
        if (strcmp(argv[1], row.name)) continue;
        row.run();
        return 0;
    }
    return 8;
}

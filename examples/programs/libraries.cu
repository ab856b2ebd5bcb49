// Thrust's and CUB's device-wide algorithms, each checked against the standard library. The argument is the size.
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <cstdio>
#include <cub/cub.cuh>
#include <numeric>
#include <vector>

using Host = std::vector<int>;
using Device = thrust::device_vector<int>;
static int failures;

static void check(const char* name, const Device& actual, const Host& expected) {
    thrust::host_vector<int> seen = actual;
    bool is_right = std::equal(expected.begin(), expected.end(), seen.begin());
    printf("%s: %s\n", name, is_right ? "right" : "WRONG");
    failures += !is_right;
}

// CUB is called once for the size of its scratch space, and once to do the work.
template <class Algorithm> void with_scratch(Algorithm algorithm) {
    size_t bytes = 0;
    void* scratch = nullptr;
    algorithm(scratch, bytes);
    cudaMalloc(&scratch, bytes);
    failures += algorithm(scratch, bytes) != cudaSuccess;
    cudaFree(scratch);
}

struct IsOdd {
    __host__ __device__ bool operator()(int x) const { return x & 1; }
};

struct ByLastDigit {
    __host__ __device__ bool operator()(int x, int y) const { return x % 10 < y % 10; }
};

int main(int argc, char** argv) {
    int n = argc > 1 ? atoi(argv[1]) : 10000;
    Host values(n), sums(n), odd, bins(16);
    for (int i = 0; i < n; ++i) values[i] = i * 7919u % 1024;
    Host sorted = values, by_digit = values;
    std::sort(sorted.begin(), sorted.end());
    std::stable_sort(by_digit.begin(), by_digit.end(), ByLastDigit());
    std::partial_sum(values.begin(), values.end(), sums.begin());
    std::copy_if(values.begin(), values.end(), std::back_inserter(odd), IsOdd());
    for (int value : values) ++bins[value / 64];

    Device input(values.begin(), values.end()), output = input, count(1);
    thrust::sort(output.begin(), output.end());
    check("thrust::sort", output, sorted);
    output = input;
    thrust::stable_sort(output.begin(), output.end(), ByLastDigit());
    check("thrust::stable_sort", output, by_digit);
    thrust::inclusive_scan(input.begin(), input.end(), output.begin());
    check("thrust::inclusive_scan", output, sums);
    output[0] = thrust::reduce(input.begin(), input.end());
    check("thrust::reduce", output, {sums.back()});

    int *in = input.data().get(), *out = output.data().get(), *selected = count.data().get();
    with_scratch([&](void* p, size_t& bytes) { return cub::DeviceReduce::Max(p, bytes, in, out, n); });
    check("cub::DeviceReduce", output, {sorted.back()});
    with_scratch([&](void* p, size_t& bytes) { return cub::DeviceScan::InclusiveSum(p, bytes, in, out, n); });
    check("cub::DeviceScan", output, sums);
    with_scratch([&](void* p, size_t& bytes) { return cub::DeviceRadixSort::SortKeys(p, bytes, in, out, n); });
    check("cub::DeviceRadixSort", output, sorted);
    with_scratch([&](void* p, size_t& bytes) { return cub::DeviceSelect::If(p, bytes, in, out, selected, n, IsOdd()); });
    check("cub::DeviceSelect", output, odd);
    with_scratch([&](void* p, size_t& bytes) { return cub::DeviceHistogram::HistogramEven(p, bytes, in, out, 17, 0, 1024, n); });
    check("cub::DeviceHistogram", output, bins);
    return failures;
}

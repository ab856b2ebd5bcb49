// One warp for each row.
#include <cmath>
#include <limits>
#include <type_traits>
#include "warp.cuh"

namespace ns {

template <typename T, int WIDTH> __global__ void softmax(const T* logits, T* shares, int columns) {
    static_assert(std::is_floating_point<T>::value && WIDTH == 32, "a warp of floats");
    const T* row = logits + blockIdx.x * columns;
    T top = -std::numeric_limits<T>::infinity(), sum = 0;
    for (int i = threadIdx.x; i < columns; i += WIDTH) top = std::fmax(top, row[i]);
    top = warp_max(top);
    for (int i = threadIdx.x; i < columns; i += WIDTH) sum += std::exp(row[i] - top);
    sum = warp_sum(sum);
    for (int i = threadIdx.x; i < columns; i += WIDTH) shares[blockIdx.x * columns + i] = std::exp(row[i] - top) / sum;
}

}  // namespace ns

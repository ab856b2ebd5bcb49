// A row of results for each input. The wide range of `sin` takes the library's slow path.
#include <cmath>

template <typename T> __global__ void math_library(const T* inputs, T* results, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    T x = inputs[i], size = std::abs(x);
    T row[] = {
        std::sin(x), std::cos(x), std::tan(x), std::sin(x * T(1 << 30)), std::exp(x), std::expm1(x), std::log(size),
        std::log1p(size), std::log2(size), std::pow(size, x), std::sqrt(size), std::cbrt(x), rsqrt(size), std::tanh(x),
        std::sinh(x), std::atan2(x, T(3)), std::asin(x / 8), std::erf(x), std::tgamma(size), std::hypot(x, T(2)),
        std::fmod(x, T(0.75)), std::round(x), std::floor(x), std::ldexp(x, 5),
    };
    constexpr int COLUMNS = sizeof(row) / sizeof(T);
    for (int k = 0; k < COLUMNS; ++k) results[i * COLUMNS + k] = row[k];
}

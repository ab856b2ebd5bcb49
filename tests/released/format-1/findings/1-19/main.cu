// Loads the kernel from the cubin or PTX file named on the command line, runs it and checks its output.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include <cuda_runtime.h>

constexpr int RUNS = 100;  // at most, since a fault may depend on timing
constexpr long GUARD = 512;  // bytes on each side of a buffer, which no store may touch

struct Argument {
    const char* name;
    long size;  // of one element
    bool is_float, is_buffer;
    std::vector<uint64_t> words;
    std::vector<unsigned char> image;
    unsigned char* device;
};
struct Check { int argument; long index; uint64_t bits; };

static std::vector<Argument> arguments = {
    {"xs", 4, false, true, {0x2}},
    {"out", 4, false, true, {0xdeadbeef}},
    {"ys", 4, false, true, {0xffffffff}},
};
// What these words must hold.
static const std::vector<Check> checks = {
    {1, 0, 0xffffffff},
};

static void must(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::printf("  CUDA error: %s\n", cudaGetErrorName(status));
    std::exit(2);
}

static void run(cudaKernel_t kernel) {
    std::vector<void*> pointers;
    for (Argument& x : arguments) {
        x.image.assign(GUARD + x.words.size() * x.size + GUARD, 0xa5);
        for (size_t i = 0; i < x.words.size(); i++) std::memcpy(&x.image[GUARD + i * x.size], &x.words[i], x.size);
        must(cudaMalloc(&x.device, x.image.size()));
        must(cudaMemcpy(x.device, x.image.data(), x.image.size(), cudaMemcpyHostToDevice));
        x.device += GUARD;
        pointers.push_back(x.is_buffer ? (void*)&x.device : (void*)x.words.data());
    }
    must(cudaLaunchKernel((const void*)kernel, dim3(1, 1, 1), dim3(1, 1, 1), pointers.data(), 0, nullptr));
    must(cudaDeviceSynchronize());
    for (Argument& x : arguments) {
        must(cudaMemcpy(x.image.data(), x.device - GUARD, x.image.size(), cudaMemcpyDeviceToHost));
        must(cudaFree(x.device - GUARD));
    }
}

static uint64_t actual(const Check& check) {
    const Argument& x = arguments[check.argument];
    uint64_t bits = 0;
    std::memcpy(&bits, &x.image[GUARD + check.index * x.size], x.size);
    return bits;
}

static bool is_nan(const Argument& of, uint64_t bits) {
    return of.is_float && (of.size == 4 ? (bits & 0x7fffffff) > 0x7f800000 : bits << 1 > 0x7ffull << 53);
}

static bool matches(const Check& check) {
    const Argument& x = arguments[check.argument];
    return actual(check) == check.bits || (is_nan(x, actual(check)) && is_nan(x, check.bits));
}

int main(int, char** argv) {
    cudaLibrary_t library;
    cudaKernel_t kernel;
    must(cudaLibraryLoadFromFile(&library, argv[1], nullptr, nullptr, 0, nullptr, nullptr, 0));
    must(cudaLibraryGetKernel(&kernel, library, "main"));
    bool wrong = false;
    for (int runs = 0; runs < RUNS && !wrong; runs++) {
        run(kernel);
        wrong = !std::all_of(checks.begin(), checks.end(), matches);
    }
    for (const Check& check : checks) {
        const char* name = arguments[check.argument].name;
        std::printf("  %s[%ld]: expected %#llx, got %#llx%s\n", name, check.index, (unsigned long long)check.bits,
                    (unsigned long long)actual(check), matches(check) ? "" : "  WRONG");
    }
    return wrong;
}

/* A libcuda.so.1 for machines with no GPU. It ignores the code that it is given: every kernel stores each lane's
 * number in its first argument, and its second argument chooses a misbehaviour. FAKE_* variables break the rest. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BEHAVE, TRAP, HANG, HANG_ONCE, MISCOUNT };
enum { OUT_OF_MEMORY = 2, INVALID_PTX = 218, NOT_FOUND = 500, LAUNCH_FAILED = 719 };
enum { CAPABILITY_MAJOR = 75 };

static int sticky;

static long setting(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }
static int is_chosen(const char *name, const char *call) { return getenv(name) && !strcmp(getenv(name), call); }

static void record(const char *file, const char *text) {
    FILE *log = fopen(file, "a");
    fprintf(log, "%d %d %s\n", getpid(), getppid(), text);
    fclose(log);
}

static int enter(const char *call) {
    record("calls.log", call);
    if (is_chosen("FAKE_CRASHES", call)) raise(SIGSEGV);
    return is_chosen("FAKE_FAILS", call) ? setting("FAKE_ERROR", 0) : sticky;
}

static int allocate(void **address, size_t size) {
    if (size > (size_t)setting("FAKE_MEMORY", 1L << 30)) return OUT_OF_MEMORY;
    *address = malloc(size);
    return 0;
}

/* Only PTX comes with options, of which the first is the log. */
static int compile(const char *image, unsigned options, char **values) {
    if (!options || !getenv("FAKE_REFUSES") || !strstr(image, getenv("FAKE_REFUSES"))) return 0;
    strcpy(values[0], "ptxas application ptx input, line 1; error   : Feature requires a later PTX ISA .version");
    return INVALID_PTX;
}

static void launch(unsigned lanes, uint32_t *out, uint32_t action) {
    if (action == TRAP) sticky = LAUNCH_FAILED; /* as on a GPU, only later calls say so */
    if (action == HANG || (action == HANG_ONCE && access("hung.log", F_OK))) {
        record("hung.log", "");
        sleep(300);
    }
    for (unsigned lane = 0; lane < lanes; lane++) out[lane] = lane + (action == MISCOUNT);
}

static char variable[256];

/* The layouts of CUlaunchAttribute and CUlaunchConfig. */
struct attribute { int id; _Alignas(8) unsigned value[16]; };
struct config { unsigned grid[3], block[3], shared; void *stream; struct attribute *attributes; unsigned count; };

static void launch_with(struct config *config, void **args) {
    char text[99];
    for (struct attribute *each = config->attributes; each < config->attributes + config->count; each++) {
        sprintf(text, "attribute %d %u %u %u", each->id, each->value[0], each->value[1], each->value[2]);
        record("launches.log", text);
    }
    sprintf(text, "shape %u %u %u %u", config->grid[0], config->grid[1], config->block[0], config->shared);
    record("launches.log", text);
    record("launches.log", args[2]);
    record("launches.log", variable);
    launch(config->grid[0] * config->block[0], *(uint32_t **)args[0], *(uint32_t *)args[1]);
}

#define HANDLE ((void *)&sticky)
#define COPY (void *to, void *from, size_t size)
#define CALLS(X) \
    X(cuInit, (void), ) \
    X(cuDriverGetVersion, (int *version), *version = setting("FAKE_VERSION", 13000)) \
    X(cuDeviceGetCount, (int *count), *count = setting("FAKE_DEVICES", 1)) \
    X(cuDeviceGet, (int *device, int index), *device = index) \
    X(cuDeviceGetAttribute, (int *value, int which), *value = which == CAPABILITY_MAJOR ? setting("FAKE_MAJOR", 9) : 0) \
    X(cuDeviceGetName, (char *name, int size, int device), snprintf(name, size, "Fake GPU %d", device)) \
    X(cuDeviceGetUuid, (char *uuid, int device), memset(uuid, 0xa0 + device, 16)) \
    X(cuDevicePrimaryCtxRetain, (void **context), *context = HANDLE) \
    X(cuCtxSetCurrent, (void), ) \
    X(cuStreamCreate, (void **stream), *stream = HANDLE) \
    X(cuStreamSynchronize, (void), ) \
    X(cuModuleLoadDataEx, (void **module, char *image, unsigned options, int *names, char **values), \
      *module = HANDLE; status = compile(image, options, values)) \
    X(cuModuleGetFunction, (void **function), *function = HANDLE) \
    X(cuModuleUnload, (void), ) \
    X(cuFuncSetAttribute, (void), ) \
    X(cuMemAlloc, (void **address, size_t size), status = allocate(address, size)) \
    X(cuMemAllocHost, (void **address, size_t size), *address = malloc(size)) \
    X(cuMemFree, (void *address), free(address)) \
    X(cuMemFreeHost, (void *address), free(address)) \
    X(cuMemcpyHtoD, COPY, memcpy(to, from, size)) \
    X(cuMemcpyDtoH, COPY, memcpy(to, from, size)) \
    X(cuMemcpyHtoDAsync, COPY, memcpy(to, from, size)) \
    X(cuMemcpyDtoHAsync, COPY, memcpy(to, from, size)) \
    X(cuMemsetD8Async, (void *to, unsigned char byte, size_t size), memset(to, byte, size)) \
    X(cuLaunchKernel, \
      (void *function, unsigned groups, unsigned gy, unsigned gz, unsigned lanes, unsigned ly, unsigned lz, \
       unsigned shared, void *stream, void **args), \
      launch(groups * lanes, *(uint32_t **)args[0], *(uint32_t *)args[1])) \
    X(cuLaunchKernelEx, (struct config *config, void *function, void **args), launch_with(config, args)) \
    X(cuModuleGetGlobal, (void **address), *address = variable) \
    /* A map is the text of what it was made from. */ \
    X(cuTensorMapEncodeTiled, \
      (char *map, int type, unsigned rank, uintptr_t address, size_t *extents, size_t *strides, unsigned *box, \
       unsigned *steps, int interleave, int swizzle, int promotion, int fill), \
      sprintf(map, "map %d %u %zu %zu %u %u %d %d", type, rank, extents[1], strides[0], box[0], steps[1], swizzle, fill)) \
    /* What is captured runs at once, so a graph has nothing left to do. */ \
    X(cuStreamBeginCapture, (void), ) \
    X(cuStreamEndCapture, (void *stream, void **graph), *graph = HANDLE) \
    X(cuGraphInstantiateWithFlags, (void **runnable), *runnable = HANDLE) \
    X(cuGraphLaunch, (void), ) \
    X(cuGraphExecDestroy, (void), ) \
    X(cuGraphDestroy, (void), ) \
    X(cuEventCreate, (void **event), *event = HANDLE) \
    X(cuEventRecordWithFlags, (void), ) \
    X(cuEventSynchronize, (void), ) \
    X(cuEventDestroy, (void), )

#define DEFINE(name, parameters, body) \
    int name parameters { \
        int status = enter(#name); \
        if (!status) { body; } \
        return status; \
    }
CALLS(DEFINE)

#define FIND(name, parameters, body) if (!strcmp(symbol, #name)) *function = (void *)name;
int cuGetProcAddress_v2(const char *symbol, void **function) {
    *function = NULL;
    if (!is_chosen("FAKE_LACKS", symbol)) { CALLS(FIND) }
    return *function ? 0 : NOT_FOUND;
}

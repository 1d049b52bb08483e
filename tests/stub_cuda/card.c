// A pretend NVIDIA card: the parts of the driver, CUDA and cuDNN that must answer sensibly. It computes nothing.
// Every other function that ONNX Runtime calls is generated, and only reports success.

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// Python sets and reads this, as `Card`.
struct {
    _Atomic int64_t memory, count, driver, major, minor, run_microseconds, has_kernels;
    _Atomic int64_t used, peak, refusals, plans, running, most_running;
} card = {.memory = 16LL << 30, .count = 2, .driver = 13000, .major = 8, .has_kernels = 1};

enum { OK = 0, OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_DEVICE = 101, NO_KERNEL_IMAGE = 209 };

static int answer(int *place, int value) { *place = value; return OK; }

static void raise_to(_Atomic int64_t *record, int64_t value) {
    for (int64_t old = *record; old < value && !atomic_compare_exchange_weak(record, &old, value);) {}
}

// Devices

static _Thread_local int current_device;

int cuInit(unsigned flags) { return card.count ? OK : NO_DEVICE; }
int cuDriverGetVersion(int *version) { return answer(version, card.driver); }
int cuDeviceGetCount(int *count) { return answer(count, card.count); }
int cuDeviceGet(int *device, int number) { return answer(device, number); }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };
    return answer(value, attribute == CAPABILITY_MAJOR ? card.major : attribute == CAPABILITY_MINOR ? card.minor : 1024);
}
int cudaDriverGetVersion(int *version) { return cuDriverGetVersion(version); }
int cudaRuntimeGetVersion(int *version) { return answer(version, CUDA_MAJOR * 1000); }
int cudaGetDeviceCount(int *count) { return cuDeviceGetCount(count); }
int cudaDeviceGetAttribute(int *value, int attribute, int device) { return cuDeviceGetAttribute(value, attribute, device); }
int cudaGetDevice(int *device) { return answer(device, current_device); }
int cudaSetDevice(int device) { return device < card.count ? answer(&current_device, device) : INVALID_DEVICE; }

// The start of cudaDeviceProp, as far as CUDA 12 and 13 agree on it. Its last member stands for further limits.
struct properties {
    char name[256], identity[32];
    size_t memory, shared_per_block;
    int registers_per_block, warp;
    size_t pitch;
    int threads_per_block, block[3], grid[3], unused[3], major, minor, limits[80];
};

int cudaGetDeviceProperties(struct properties *properties, int device) {
    *properties = (struct properties){
        .name = "Stub", .memory = card.memory, .shared_per_block = 48 << 10, .warp = 32, .threads_per_block = 1024,
        .block = {1024, 1024, 64}, .grid = {INT32_MAX, 65535, 65535}, .major = card.major, .minor = card.minor,
    };
    for (int index = 0; index < 80; index++) properties->limits[index] = 1024;
    return OK;
}
int cudaGetDeviceProperties_v2(struct properties *properties, int device) { return cudaGetDeviceProperties(properties, device); }

const char *cudaGetErrorString(int code) {
    if (code == NO_KERNEL_IMAGE) return "no kernel image is available for execution on the device";
    return code == OUT_OF_MEMORY ? "out of memory" : "unknown error";
}
const char *cudaGetErrorName(int code) { return "cudaError"; }

// Memory, which all the devices share. A block is address space that is never touched, after a page with its size.

enum { PAGE = 4096 };

int cudaMalloc(char **block, size_t size) {
    int64_t used = card.used += size;
    if (used > card.memory) {
        card.used -= size;
        card.refusals++;
        return OUT_OF_MEMORY;
    }
    raise_to(&card.peak, used);
    char *start = mmap(NULL, PAGE + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    *(size_t *)start = size;
    *block = start + PAGE;
    return OK;
}

int cudaFree(char *block) {
    if (!block) return OK;
    size_t size = *(size_t *)(block - PAGE);
    card.used -= size;
    return munmap(block - PAGE, PAGE + size);
}

int cudaMemGetInfo(size_t *left, size_t *total) {
    *total = card.memory;
    *left = card.memory > card.used ? card.memory - card.used : 0;
    return OK;
}

int cudaMallocHost(void **block, size_t size) { return posix_memalign(block, PAGE, size); }
int cudaHostAlloc(void **block, size_t size, unsigned flags) { return cudaMallocHost(block, size); }
int cudaFreeHost(void *block) { free(block); return OK; }

// Small copies may carry shapes, so they are real. Results come back as zeros, after the time that a run takes.
int cudaMemcpyAsync(void *to, const void *from, size_t size, int direction, void *stream) {
    enum { DEVICE_TO_HOST = 2 };
    if (size < 1024) {
        memcpy(to, from, size);
    } else if (direction == DEVICE_TO_HOST) {
        raise_to(&card.most_running, ++card.running);
        usleep(card.run_microseconds);
        card.running--;
        memset(to, 0, size);
    }
    return OK;
}
int cudaMemcpy(void *to, const void *from, size_t size, int direction) { return cudaMemcpyAsync(to, from, size, direction, NULL); }

// Kernels

void *__cudaRegisterFatBinary(void *code) { return code; }
int cudaGetLastError(void) { return card.has_kernels ? OK : NO_KERNEL_IMAGE; }

// cuDNN. It offers one engine for every convolution, which needs no workspace.

size_t cudnnGetVersion(void) { return 92400; }
size_t cudnnGetCudartVersion(void) { return CUDA_MAJOR * 1000; }
const char *cudnnGetErrorString(int code) { return "CUDNN_STATUS_UNKNOWN"; }

int cudnnBackendCreateDescriptor(int kind, void **descriptor) {
    enum { EXECUTION_PLAN = 5 };
    if (kind == EXECUTION_PLAN) card.plans++;
    *descriptor = malloc(1);
    return OK;
}
int cudnnBackendDestroyDescriptor(void *descriptor) { free(descriptor); return OK; }

int cudnnBackendGetAttribute(void *descriptor, int attribute, int type, int64_t room, int64_t *count, void *values) {
    enum { HEURISTIC_RESULTS = 202, CONFIGURED_ENGINE = 300, WORKSPACE_SIZE = 402, ENGINE_INDEX = 1301 };
    enum { INT64 = 3, INT32 = 23 };
    int has_one = attribute == HEURISTIC_RESULTS || attribute == CONFIGURED_ENGINE || attribute == WORKSPACE_SIZE ||
                  attribute == ENGINE_INDEX;
    if (count) *count = has_one;
    if (values && room > 0 && (type == INT64 || type == INT32)) memset(values, 0, type == INT64 ? 8 : 4);
    return OK;
}

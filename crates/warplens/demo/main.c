/* Runs the kernels of kernels.cu. It opens the driver itself, so it builds without a CUDA toolkit. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 512, TILE = 32, CELLS = SIDE * SIDE };

static void* find(const char* name) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW), *function = driver ? dlsym(driver, name) : NULL;
  if (!function) fprintf(stderr, "%s\n", dlerror()), exit(1);
  return function;
}

/* Calls a driver function, given its parameter types and its arguments. */
#define CU(name, types, ...)                                                        \
  do {                                                                              \
    int error = ((int(*) types)find(#name))(__VA_ARGS__);                           \
    if (error) fprintf(stderr, "%s failed with error %d\n", #name, error), exit(1); \
  } while (0)

int main(void) {
  static const char* kernels[] = {"transpose_naive", "transpose_tiled", "collatz", "transpose_padded"};
  static float cells[CELLS];

  void *context, *module, *kernel, *in, *out;
  CU(cuInit, (unsigned), 0);
  CU(cuDevicePrimaryCtxRetain, (void**, int), &context, 0);
  CU(cuCtxSetCurrent, (void*), context);
  CU(cuModuleLoad, (void**, const char*), &module, "kernels.ptx");
  CU(cuMemAlloc_v2, (void**, size_t), &in, sizeof cells);
  CU(cuMemAlloc_v2, (void**, size_t), &out, sizeof cells);

  for (size_t k = 0; k < sizeof kernels / sizeof *kernels; ++k) {
    for (int i = 0; i < CELLS; ++i) cells[i] = i * 37 % 101 + k;
    CU(cuMemcpyHtoD_v2, (void*, void*, size_t), in, cells, sizeof cells);
    int side = SIDE;
    void* arguments[] = {&in, &out, &side};
    CU(cuModuleGetFunction, (void**, void*, const char*), &kernel, module, kernels[k]);
    CU(cuLaunchKernel, (void*, int, int, int, int, int, int, int, void*, void**, void**), kernel, SIDE / TILE,
       SIDE / TILE, 1, TILE, TILE, 1, 0, NULL, arguments, NULL);
    CU(cuMemcpyDtoH_v2, (void*, void*, size_t), cells, out, sizeof cells);
    unsigned checksum = 0;
    for (int i = 0; i < CELLS; ++i) checksum = checksum * 31 + (unsigned)cells[i] - k;
    printf("%-17s %08x\n", kernels[k], checksum);
  }
}

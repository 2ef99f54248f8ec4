/* Counts the sectors that a kernel's stores touch at two strides. usage: strided strided.ptx
   Build: warplens files lib && nvcc strided.c -Ilib -Llib -llynx -Xlinker -rpath=$PWD/lib */
#include <cuda_runtime_api.h>
#include <inttypes.h>
#include <lynx.h>
#include <stdio.h>

static int fail(const char* cause) {
  fprintf(stderr, "%s\n", cause);
  return 1;
}

int main(int argc, char** argv) {
  static char ptx[1 << 16];
  FILE* file = argc > 1 ? fopen(argv[1], "r") : NULL;
  if (!file || !fread(ptx, 1, sizeof ptx - 1, file)) return fail("usage: strided strided.ptx");
  void* output;
  if (cudaMalloc(&output, 1 << 16) != cudaSuccess) return fail("no GPU");

  const char* probes[] = {"memory", "{ ON_INSTRUCTION: MEM_WRITE: GLOBAL: count(stores); }"};
  lynx_module* module = lynx_instrument(ptx, probes, 2);
  if (!module) return fail(lynx_error());
  for (unsigned stride = 1; stride <= 8; stride *= 8) {
    const unsigned grid[3] = {1, 1, 1}, block[3] = {64, 1, 1};
    void* parameters[] = {&output, &stride};
    lynx_counters* counters = lynx_launch(module, "fill", grid, block, 0, parameters, 2);
    if (!counters) return fail(lynx_error());
    uint64_t stores, sectors;
    if (lynx_counter(counters, "stores", 0, &stores) &&
        lynx_counter(counters, "global_store_sectors", 0, &sectors))
      printf("stride %u: %" PRIu64 " stores in %" PRIu64 " sectors\n", stride, stores, sectors);
    lynx_free_counters(counters);
  }
  lynx_free_module(module);
  return 0;
}

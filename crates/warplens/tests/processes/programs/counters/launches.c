// Launches `work` 12 times and `once` once, for 1 ms each. With an argument, it does so in each of
// two contexts, one after the other.
#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define CHECK(call) \
  if (call) exit(1)

void load_cubin(const void* cubin, size_t size);
void run_kernel(const char* name, uint64_t start, uint64_t end);

static const char PTX[] =
    ".version 8.0\n.target sm_90\n.address_size 64\n.entry work() { ret; }\n.entry once() { ret; }";
static uint64_t cubin[8192];

static void launch(CUmodule module, const char* name) {
  CUfunction kernel;
  struct timespec now;
  CHECK(cuModuleGetFunction(&kernel, module, name));
  CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
  clock_gettime(CLOCK_MONOTONIC, &now);
  uint64_t start = now.tv_sec * 1000000000ull + now.tv_nsec;
  usleep(1000);
  run_kernel(name, start, start + 1000000);
}

int main(int contexts, char** arguments) {
  CHECK(cuInit(0));
  load_cubin(cubin, fread(cubin, 1, sizeof cubin, fopen("work.cubin", "r")));
  for (int round = 0; round < contexts; round++) {
    CUcontext context;
    CUmodule module;
    if (round) CHECK(cuDevicePrimaryCtxReset(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, PTX));
    for (int i = 0; i < 12; i++) launch(module, "work");
    launch(module, "once");
  }
  puts("done");
  return 3;
}

// Two contexts at once, an idle spell, and threads that launch alike kernels side by side.
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <thread>

#include "check.h"

__device__ float offset = 1;

extern "C" {
__global__ void shifted(const float* in, float* out) { out[tid()] += in[tid()] + offset; }
__global__ void lasting(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) continue;
}
}

static void launch_many(const char* name, long long cycles) {
  nvtxRangePushA(name);
  for (int k = 0; k < 200; ++k) lasting<<<1, 1, 0, cudaStreamPerThread>>>(cycles);
  CHECK(cudaStreamSynchronize(cudaStreamPerThread));
  nvtxRangePop();
}

int main() {
  Buffers first;
  CUcontext primary, other;
  CHECK(cuCtxGetCurrent(&primary));
  CHECK(cuCtxCreate(&other, nullptr, 0, 0));
  Buffers second;
  float two = 2;
  CHECK(cudaMemcpyToSymbol(offset, &two, 4));
  for (int k = 0; k < 20; ++k) {
    CHECK(cuCtxSetCurrent(primary));
    RUN(first, shifted, 64, 256);
    CHECK(cuCtxSetCurrent(other));
    RUN(second, shifted, 64, 256);
  }
  CHECK(cuCtxDestroy(other));
  CHECK(cuCtxSetCurrent(primary));
  sleep(2);
  RUN(first, shifted, 64, 256);

  launch_many("short", 1000), launch_many("long", 400000);
  std::thread beside(launch_many, "short", 1000);
  launch_many("long", 400000);
  beside.join();
}

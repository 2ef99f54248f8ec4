// Launches inside and outside of ranges and of a capture. With an argument, it also pauses between
// launches of one long block.
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <unistd.h>

#include <cstdio>

#include "warplens.h"

extern "C" __global__ void work(float* values, int steps) {
  for (int step = 0; step < steps; ++step) values[threadIdx.x] = values[threadIdx.x] * 0.5f + step;
}

int main(int argc, char**) {
  float *values, first = 0;
  cudaStream_t stream;
  cudaMalloc(&values, 32 * sizeof(float));
  cudaStreamCreate(&stream);
  nvtxNameCudaStreamA(stream, "compute");
  nvtxNameCudaStreamA((cudaStream_t)0x1234, "no stream");
  auto launch = [&](int count, int steps) {
    while (count--) work<<<1, 32, 0, stream>>>(values, steps);
  };
  cudaMemset(values, 0, 32 * sizeof(float));
  launch(1, 10);
  cudaProfilerStart();
  {
    PROFILE_RANGE("step", 0);
    launch(2, 10);
    PROFILE_RANGE("inner", 1);
    launch(4, 10);
  }
  launch(8, 10);
  cudaProfilerStop();
  launch(16, 10);
  for (int round = 0; argc > 1 && round < 20; ++round) {
    launch(1, 2000000);
    cudaStreamSynchronize(stream);
    PROFILE_RANGE("load", 2);
    usleep(20000);
  }
  PROFILE_START();
  cudaMemcpy(&first, values, sizeof first, cudaMemcpyDeviceToHost);
  PROFILE_STOP();
  printf("%g\n", first);
}

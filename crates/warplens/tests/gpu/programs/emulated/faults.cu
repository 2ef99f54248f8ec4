// usage: faults NAME. Runs one faulty kernel, and prints the error that the runtime gives.
#include <cassert>
#include <cstdio>
#include <cstring>

__global__ void overrun(int* data) { data[threadIdx.x] = 1; }
__global__ void overrun_shared(int* data) {
  __shared__ volatile int tile[32];
  tile[threadIdx.x] = *data;
}
__global__ void misaligned(int* data) { *reinterpret_cast<int*>(reinterpret_cast<char*>(data) + 2) = 1; }
__global__ void deadlock(int*) { asm volatile("bar.sync %0;" ::"r"(threadIdx.x / 32)); }
__global__ void texture(int* data) { *data = tex1Dfetch<int>(*data, 0); }
__global__ void asserts(int*) { assert(threadIdx.x < 63); }

int main(int, char** arguments) {
  int* data;
  cudaMalloc(&data, 63 * sizeof(int));
#define RUN(kernel) \
  if (!strcmp(arguments[1], #kernel)) kernel<<<4, 64>>>(data)
  RUN(overrun);
  RUN(overrun_shared);
  RUN(misaligned);
  RUN(deadlock);
  RUN(texture);
  RUN(asserts);
  cudaError_t error = strcmp(arguments[1], "array") ? cudaDeviceSynchronize() : cudaFreeArray(nullptr);
  puts(cudaGetErrorName(error));
}

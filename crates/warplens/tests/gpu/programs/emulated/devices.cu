// Prints the first byte of each device's UUID. With two or more, checks that they are kept apart.
#include <cuda.h>

#include <cstring>
#include <thread>

#include "expect.h"

__device__ int total;

__global__ void add(int* values, int step) {
  values[threadIdx.x] += step;
  atomicAdd(&total, step);
}

size_t free_bytes(int device) {
  size_t free, all;
  CHECK(cudaSetDevice(device));
  CHECK(cudaMemGetInfo(&free, &all));
  return free;
}

int total_on(int device) {
  int value;
  CHECK(cudaSetDevice(device));
  CHECK(cudaMemcpyFromSymbol(&value, total, sizeof value));
  return value;
}

void use_two_devices() {
  const size_t bytes = 1 << 20, free_before = free_bytes(1);
  int* values[2];
  CUcontext contexts[2];
  cudaStream_t streams[2];
  for (int device = 0; device < 2; device++) {
    CHECK(cudaSetDevice(device));
    CHECK(cudaMalloc(&values[device], bytes << device));
    CHECK(cudaMemset(values[device], 0, bytes));
    CHECK(cudaStreamCreate(&streams[device]));
    add<<<1, 32, 0, streams[device]>>>(values[device], device + 1);
    CHECK(cudaDeviceSynchronize());
    int current, of_context;
    CHECK(cudaGetDevice(&current));
    EXPECT(!cuCtxGetCurrent(&contexts[device]) && !cuCtxGetDevice(&of_context));
    EXPECT(current == device && of_context == device);
  }
  EXPECT(contexts[0] != contexts[1]);
  int of_new_thread = -1;
  std::thread([&] { CHECK(cudaGetDevice(&of_new_thread)); }).join();
  EXPECT(of_new_thread == 0);
  EXPECT(total_on(0) == 32 && total_on(1) == 64);
  EXPECT(free_bytes(0) - free_bytes(1) == bytes && free_before - free_bytes(1) >= 2 * bytes);

  for (int device = 0; device < 2; device++) {
    cudaPointerAttributes attributes;
    CUcontext context;
    CHECK(cudaPointerGetAttributes(&attributes, values[device] + 5));
    EXPECT(attributes.device == device);
    EXPECT(!cuStreamGetCtx(streams[device], &context) && context == contexts[device]);
  }

  int can, last;
  CHECK(cudaDeviceCanAccessPeer(&can, 1, 0));
  CHECK(cudaDeviceEnablePeerAccess(0, 0));
  EXPECT(can && cudaDeviceEnablePeerAccess(0, 0) == cudaErrorPeerAccessAlreadyEnabled);
  CHECK(cudaDeviceDisablePeerAccess(0));
  EXPECT(cudaDeviceDisablePeerAccess(0) == cudaErrorPeerAccessNotEnabled);
  CHECK(cudaMemcpyPeer(values[0], 0, values[1], 1, 32 * sizeof(int)));

  // Resetting one device leaves the other as it was.
  CHECK(cudaDeviceReset());
  EXPECT(cudaFree(values[1]) == cudaErrorInvalidValue);
  EXPECT(total_on(1) == 0 && total_on(0) == 32);
  add<<<1, 32, 0, streams[0]>>>(values[0], 10);
  CHECK(cudaMemcpy(&last, values[0] + 31, sizeof last, cudaMemcpyDeviceToHost));
  EXPECT(last == 12);
}

int main() {
  int count = -1;
  cudaError_t error = cudaGetDeviceCount(&count);
  printf("%s, %d:", cudaGetErrorName(error), count);
  for (int device = 0; device < count; device++) {
    cudaDeviceProp properties;
    CUuuid uuid;
    CHECK(cudaGetDeviceProperties(&properties, device));
    EXPECT(!cuDeviceGetUuid(&uuid, device) && !memcmp(&uuid, &properties.uuid, sizeof uuid));
    printf(" %d", uuid.bytes[0]);
  }
  printf("\n");
  EXPECT(cudaSetDevice(count) == (error ? error : cudaErrorInvalidDevice));
  if (count >= 2) use_two_devices();
}

// Stream-ordered allocation, pools and virtual memory.
#include <cuda.h>

#include <cstdint>

#include "expect.h"

__global__ void count(int* values) { values[threadIdx.x] = threadIdx.x; }

int at(const int* address) {
  int value;
  CHECK(cudaMemcpy(&value, address, sizeof value, cudaMemcpyDefault));
  return value;
}

size_t free_bytes() {
  size_t free, all;
  CHECK(cudaMemGetInfo(&free, &all));
  return free;
}

uint64_t attribute(cudaMemPool_t pool, cudaMemPoolAttr name) {
  uint64_t value;
  CHECK(cudaMemPoolGetAttribute(pool, name, &value));
  return value;
}

void pools() {
  cudaStream_t stream;
  cudaMemPool_t usual, own, current;
  int *first, *second, *third;
  uint64_t threshold = UINT64_MAX;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaDeviceGetDefaultMemPool(&usual, 0));
  CHECK(cudaMemPoolSetAttribute(usual, cudaMemPoolAttrReleaseThreshold, &threshold));
  EXPECT(attribute(usual, cudaMemPoolAttrReleaseThreshold) == threshold);
  CHECK(cudaMallocAsync(&first, 4096, stream));
  count<<<1, 64, 0, stream>>>(first);
  EXPECT(at(first + 63) == 63 && attribute(usual, cudaMemPoolAttrUsedMemCurrent) == 4096);
  CHECK(cudaFreeAsync(first, stream));
  EXPECT(attribute(usual, cudaMemPoolAttrUsedMemCurrent) == 0);
  EXPECT(attribute(usual, cudaMemPoolAttrUsedMemHigh) == 4096);

  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, 0};
  properties.maxSize = 4096;
  CHECK(cudaMemPoolCreate(&own, &properties));
  CHECK(cudaMallocFromPoolAsync(&first, 1024, own, stream));
  CHECK(cudaDeviceSetMemPool(0, own));
  CHECK(cudaMallocAsync(&second, 2048, stream));
  EXPECT(attribute(own, cudaMemPoolAttrUsedMemCurrent) == 3072);
  EXPECT(cudaMallocAsync(&third, 2048, stream) == cudaErrorMemoryAllocation);
  CHECK(cudaFree(first));
  CHECK(cudaMemPoolDestroy(own));
  CHECK(cudaFreeAsync(second, stream));
  CHECK(cudaDeviceGetMemPool(&current, 0));
  EXPECT(current == usual && cudaMemPoolDestroy(usual) == cudaErrorInvalidValue);
}

void virtual_memory() {
  CUmemAllocationProp properties = {};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  size_t unit, before = free_bytes();
  CUdeviceptr base;
  CUmemGenericAllocationHandle memory[2];
  EXPECT(!cuMemGetAllocationGranularity(&unit, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  EXPECT(!cuMemAddressReserve(&base, 4 * unit, 16 * unit, 0, 0) && base % (16 * unit) == 0);
  EXPECT(cuMemCreate(memory, unit + 1, &properties, 0) == CUDA_ERROR_INVALID_VALUE);
  for (int index = 0; index < 2; index++) {
    EXPECT(!cuMemCreate(&memory[index], unit, &properties, 0));
    EXPECT(!cuMemMap(base + index * unit, unit, 0, memory[index], 0));
  }
  // The last quarter shows the same memory as the second, and the third stays unmapped.
  EXPECT(!cuMemMap(base + 3 * unit, unit, 0, memory[1], 0));
  EXPECT(cuMemMap(base, unit, 0, memory[1], 0) == CUDA_ERROR_INVALID_VALUE);
  EXPECT(cuMemMap(base + 4 * unit, unit, 0, memory[1], 0) == CUDA_ERROR_INVALID_VALUE);
  EXPECT(!cuMemRelease(memory[0]) && !cuMemRelease(memory[1]));
  EXPECT(before - free_bytes() == 2 * unit);

  int host[64], *across = (int*)(base + unit) - 32;
  EXPECT(cudaMemcpy(host, across, 4, cudaMemcpyDefault) == cudaErrorInvalidValue);
  EXPECT(cuMemSetAccess(base, 4 * unit, &access, 1) == CUDA_ERROR_INVALID_VALUE);
  EXPECT(!cuMemSetAccess(base, unit, &access, 1) && !cuMemSetAccess(base + unit, unit, &access, 1));
  EXPECT(!cuMemSetAccess(base + 3 * unit, unit, &access, 1));
  count<<<1, 64>>>(across);
  CHECK(cudaMemcpy(host, across, sizeof host, cudaMemcpyDeviceToHost));
  EXPECT(host[31] == 31 && host[63] == 63 && at((int*)(base + 3 * unit)) == 32);

  before = free_bytes();
  EXPECT(cuMemAddressFree(base, 4 * unit) == CUDA_ERROR_INVALID_VALUE);
  EXPECT(!cuMemUnmap(base, 2 * unit) && free_bytes() - before == unit);
  EXPECT(cudaMemcpy(host, across, 4, cudaMemcpyDefault) == cudaErrorInvalidValue);
  EXPECT(at((int*)(base + 3 * unit) + 1) == 33);
  EXPECT(!cuMemUnmap(base + 3 * unit, unit) && !cuMemAddressFree(base, 4 * unit));
  EXPECT(free_bytes() - before == 2 * unit);
}

int main() {
  pools();
  virtual_memory();
  printf("ok\n");
}

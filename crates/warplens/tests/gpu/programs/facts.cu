// Makes one call of each class, and one allocation of each kind.
#include <cuda.h>
#include <dlfcn.h>

#include "check.h"

__global__ void touch(int* values) { values[threadIdx.x] = 1; }

void order_two_streams(int* values) {
  int host[32];
  cudaStream_t first, second;
  cudaEvent_t event;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamCreate(&first));
  CHECK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
  CHECK(cudaEventCreate(&event));
  // The last of these launches takes the fast path.
  for (int i = 0; i < 4; i++) touch<<<1, 32, 0, first>>>(values);
  CHECK(cudaEventRecord(event, first));
  CHECK(cudaStreamWaitEvent(second, event));
  CHECK(cudaMemsetAsync(values, 0, 128, second));
  CHECK(cudaStreamSynchronize(second));
  CHECK(cudaEventSynchronize(event));
  CHECK(cudaMemcpy(host, values, sizeof host, cudaMemcpyDeviceToHost));

  // The driver may give the new stream the old one's handle.
  CHECK(cudaStreamDestroy(first));
  CHECK(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
  CHECK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
  touch<<<1, 32, 0, first>>>(values);
  CHECK(cudaStreamEndCapture(first, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphLaunch(executable, first));
  CHECK(cudaDeviceSynchronize());
}

// The driver's functions are looked up, so that the program needs no driver to be linked.
#define DRIVER(name, ...) \
  CHECK(((decltype(&name))dlsym(dlopen("libcuda.so.1", RTLD_LAZY), #name))(__VA_ARGS__))

void map_two_blocks(int device) {
  const size_t unit = 2 << 20;
  CUmemAllocationProp properties = {};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
  CUdeviceptr base;
  CUmemGenericAllocationHandle early, late;
  DRIVER(cuMemAddressReserve, &base, 3 * unit, 0, 0, 0);
  DRIVER(cuMemCreate, &early, unit, &properties, 0);
  DRIVER(cuMemMap, base, unit, 0, early, 0);
  DRIVER(cuMemRelease, early);
  DRIVER(cuMemCreate, &late, 2 * unit, &properties, 0);
  DRIVER(cuMemMap, base + unit, 2 * unit, 0, late, 0);
  DRIVER(cuMemUnmap, base, 3 * unit);
  DRIVER(cuMemRelease, late);
}

int main() {
  int count, *plain, *managed, *pinned, *pooled;
  CHECK(cudaGetDeviceCount(&count));
  CHECK(cudaSetDevice(count - 1));
  CHECK(cudaMalloc(&plain, 1000));
  order_two_streams(plain);
  CHECK(cudaFree(plain));
  CHECK(cudaMallocManaged(&managed, 2000));
  CHECK(cudaMallocHost(&pinned, 3000));
  CHECK(cudaMallocAsync(&pooled, 4000, 0));
  CHECK(cudaFreeAsync(pooled, 0));
  map_two_blocks(count - 1);
  printf("ok\n");
}

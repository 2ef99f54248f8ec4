// Every way that the CUDA runtime launches a kernel, and the moments when probing would do harm.
#include <cooperative_groups.h>

#include <thread>

#include "check.h"

#define COPY_KERNEL(name) \
  extern "C" __global__ void name(const float* in, float* out) { out[tid()] = in[tid()] + sizeof #name; }
COPY_KERNEL(plain)
COPY_KERNEL(in_threads)
COPY_KERNEL(captured)
COPY_KERNEL(after_reset)
COPY_KERNEL(never_awaited)

extern "C" {
__global__ void cooperative(const float* in, float* out) {
  out[kWords / 2 + tid()] = in[tid()];
  cooperative_groups::this_grid().sync();
  out[tid()] = out[kWords / 2 + gridDim.x * blockDim.x - 1 - tid()];
}

__global__ void clustered(const float* in, float* out) {
  __shared__ float mine[256];
  auto cluster = cooperative_groups::this_cluster();
  mine[threadIdx.x] = in[tid()];
  cluster.sync();
  out[tid()] = cluster.map_shared_rank(mine, cluster.block_rank() ^ 1)[threadIdx.x];
  cluster.sync();
}

__global__ void waits(volatile float* flag) {
  while (*flag != -1) {
  }
}
__global__ void releases(volatile float* flag) { *flag = -1; }
}

void launch_with(cudaLaunchAttribute attribute, void (*kernel)(const float*, float*), int blocks,
                 Buffers& buffers) {
  cudaLaunchConfig_t configuration = {dim3(blocks), dim3(256), 0, nullptr, &attribute, 1};
  CHECK(cudaLaunchKernelEx(&configuration, kernel, buffers.in, buffers.out));
  buffers.print("configured");
}

int main() {
  Buffers buffers;
  RUN(buffers, plain, 64, 256);

  int resident, multiprocessors;
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, cooperative, 256, 0));
  CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  void* arguments[] = {&buffers.in, &buffers.out};
  CHECK(cudaLaunchCooperativeKernel((void*)cooperative, resident * multiprocessors, 256, arguments));
  buffers.print("cooperative");
  cudaLaunchAttribute attribute = {cudaLaunchAttributeCooperative};
  attribute.val.cooperative = 1;
  launch_with(attribute, cooperative, resident * multiprocessors, buffers);
  attribute = {cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {2, 1, 1};
  launch_with(attribute, clustered, 1024, buffers);

  std::thread threads[4];
  for (int t = 0; t < 4; ++t) {
    threads[t] = std::thread([&, t] {
      for (int k = 0; k < 50; ++k)
        in_threads<<<64, 256, 0, cudaStreamPerThread>>>(buffers.in, buffers.out + t * 65536);
      CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    });
  }
  for (auto& thread : threads) thread.join();
  buffers.print("in_threads");

  cudaStream_t first, second;
  CHECK(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
  CHECK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  CHECK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
  captured<<<64, 256, 0, first>>>(buffers.in, buffers.out);
  CHECK(cudaStreamEndCapture(first, &graph));
  CHECK(cudaGraphInstantiate(&replay, graph));
  for (int k = 0; k < 3; ++k) CHECK(cudaGraphLaunch(replay, first));
  buffers.print("captured");

  // Loaded beforehand, as lazy loading would deadlock this program by itself.
  cudaFuncAttributes attributes;
  CHECK(cudaFuncGetAttributes(&attributes, releases));
  waits<<<1, 1, 0, first>>>(buffers.out);
  releases<<<1, 1, 0, second>>>(buffers.out);
  buffers.print("waits");

  CHECK(cudaMemcpy2D(buffers.out, 1024, buffers.in, 2048, 512, 10, cudaMemcpyDeviceToDevice));
  CHECK(cudaDeviceReset());
  Buffers fresh;
  RUN(fresh, after_reset, 64, 256);
  RUN(fresh, plain, 64, 256);
  never_awaited<<<64, 256>>>(fresh.in, fresh.out);
}

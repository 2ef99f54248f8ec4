// Calls CUDA from inlined functions, through a graph and until memory runs out, and then waits.
#include <time.h>
#include <unistd.h>

#include <cstdio>

__global__ void scale(float* data) { data[threadIdx.x] *= 2; }
template <int step>
__global__ void shift(float* data) {
  data[threadIdx.x] += step;
}

static inline __attribute__((always_inline)) void inlined(float* data) {
  scale<<<1, 32>>>(data);  // inlined
}

__attribute__((noinline)) void twice(float* data) {
  inlined(data);              // first
  inlined(data);              // second
  shift<1><<<2, 32>>>(data);  // template
  cudaDeviceSynchronize();    // wait
  asm volatile("");
}

__attribute__((noinline)) void nap() {
  if (usleep(400000)) puts("interrupted");  // asleep
}

int main() {
  float *data, *more;
  cudaMalloc(&data, 100 << 20);  // held
  for (int step = 0; step < 50; step++) twice(data);

  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  scale<<<3, 32, 0, stream>>>(data);  // captured first
  scale<<<3, 32, 0, stream>>>(data);  // captured second
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&replay, graph, 0);
  cudaGraphDestroy(graph);
  for (int step = 0; step < 3; step++) cudaGraphLaunch(replay, stream);
  cudaStreamSynchronize(stream);

  nap();
  puts(cudaGetErrorName(cudaMalloc(&more, 1ull << 45)));  // refused
}

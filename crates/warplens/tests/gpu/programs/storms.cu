// Storms of launches whose times are known.
// usage: storms mixed|beside|endless|threads|ramps|hidden|stalls|steady|slower
#include <nvtx3/nvToolsExt.h>

#include <string>
#include <thread>

#include "check.h"

constexpr int kLaunches = 150000;

__device__ unsigned launches;

__device__ void spin(long long cycles) {
  atomicAdd(&launches, 1);
  for (long long start = clock64(); clock64() - start < cycles;) continue;
}

extern "C" {
__global__ void common(long long cycles) { spin(cycles); }
__global__ void changing(long long later_cycles) { spin(launches < kLaunches ? 0 : later_cycles); }
__global__ void rare(long long cycles) { spin(cycles); }
__global__ void late(long long cycles) { spin(cycles); }
__global__ void replayed(long long cycles) { spin(cycles); }
__global__ void waiting(volatile int* flag) {
  while (!*flag) continue;
}
}

static cudaStream_t new_stream() {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

static cudaGraphExec_t new_graph(cudaStream_t stream) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  for (int k = 0; k < 3; ++k) replayed<<<1, 1, 0, stream>>>(1000);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  return executable;
}

// Every third launch is longer, which shows whether times go to the right calls.
template <typename Between>
static void storm(Between between) {
  nvtxRangePushA("storm");
  for (int k = 0; k < kLaunches; ++k) {
    between(k);
    common<<<1, 1>>>(k % 3 ? 0 : 16000);
  }
  nvtxRangePop();
}

int main(int, char** arguments) {
  const std::string kind = arguments[1];
  cudaStream_t other = new_stream();
  if (kind == "mixed") {
    cudaGraphExec_t graph = nullptr;
    storm([&](int k) {
      if (k % 15000 == 7000) rare<<<1, 1>>>(500000);
      if (k == 60000) graph = new_graph(other);
      if (k > 60000 && k % 10000 == 3000) CHECK(cudaGraphLaunch(graph, other));
      if (k == 140000) late<<<1, 1>>>(1000);
    });
  } else if (kind == "beside" || kind == "endless") {
    int* flag;
    CHECK(cudaMallocHost(&flag, sizeof *flag));
    *flag = 0;
    storm([=](int k) {
      if (k == 60000) waiting<<<1, 1, 0, other>>>(flag);
    });
    if (kind == "endless") storm([](int) {});
    CHECK(cudaStreamSynchronize(0));
    *flag = 1;
  } else if (kind == "threads") {
    cudaGraphExec_t graph = new_graph(other);
    std::thread replays;
    storm([&](int k) {
      auto replay = [=] {
        for (int n = 0; n < 100; ++n) CHECK(cudaGraphLaunch(graph, other));
      };
      if (k == 100000) replays = std::thread(replay);
    });
    replays.join();
  } else if (kind == "ramps") {
    storm([](int k) { common<<<1, 2>>>(k % 3000 * 4); });
  } else if (kind == "steady" || kind == "slower") {
    // The arguments stay the same, and the GPU keeps up with the slower ones too.
    for (int k = 0; k < 2 * kLaunches; ++k) changing<<<1, 1>>>(kind == "slower" ? 2500 : 0);
  } else if (kind == "stalls") {
    // The GPU keeps up with these, so it soon makes up for each of the three slow ones.
    for (int k = 0; k < 2 * kLaunches; ++k) {
      common<<<1, 1>>>(k > kLaunches && k % 40000 == 20000 ? 10000000 : 0);
    }
  } else {
    storm([](int k) {
      if (k == kLaunches - 100) common<<<1, 1>>>(400000000);
    });
  }
  CHECK(cudaDeviceSynchronize());
  unsigned count;
  CHECK(cudaMemcpyFromSymbol(&count, launches, sizeof count));
  printf("%u kernels ran\n", count);
}

// Does what is most likely to hang a sampler. With an argument, it exits while a kernel is running.
#include <unistd.h>

#include <thread>

#include "check.h"

constexpr int kThreads = 6, kRounds = 300;

// It is loaded and unloaded over and over.
const char kPtx[] = R"(.version 8.0
.target sm_90
.address_size 64
.entry loaded() {
  .reg .u32 i;
  .reg .pred p;
  mov.u32 i, 0;
again:
  nanosleep.u32 100;
  add.u32 i, i, 1;
  setp.lt.u32 p, i, 100;
  @p bra again;
})";

__device__ __noinline__ float chain(float x) {
  for (int i = 0; i < 4000; ++i) x = x * 0.999f + 0.5f;  // chain
  return x;
}

template <int Id>
__global__ void work(float* data) {
  data[tid()] = chain(data[tid()] + Id);
}

__global__ void spin(volatile int* flag) {
  while (!*flag) continue;
}

__global__ void notify(volatile int* flag) { *flag = 1; }

void launch_kernels(float* data, cudaStream_t stream) {
  for (int i = 0; i < 10; ++i) work<0><<<128, 256, 0, stream>>>(data);
  CHECK(cudaMemsetAsync(data, 0, 64, stream));
}

void replay_graph(float* data, cudaStream_t stream) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  for (int i = 0; i < 3; ++i) work<1><<<128, 256, 0, stream>>>(data);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  for (int i = 0; i < 40; ++i) CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaGraphExecDestroy(executable) || cudaGraphDestroy(graph));
}

void load_and_unload(cudaStream_t stream) {
  cudaLibrary_t library;
  cudaKernel_t kernel;
  CHECK(cudaLibraryLoadData(&library, kPtx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  CHECK(cudaLibraryGetKernel(&kernel, library, "loaded"));
  CHECK(cudaLaunchKernel((const void*)kernel, 128, 32, nullptr, 0, stream));
  CHECK(cudaStreamSynchronize(stream) || cudaLibraryUnload(library));
}

void run_threads() {
  Buffers buffers;
  // Sampling cannot start during a capture, so it must have started before the threads do.
  work<2><<<128, 256>>>(buffers.out);
  CHECK(cudaDeviceSynchronize());
  std::vector<std::thread> threads;
  for (int id = 0; id < kThreads; ++id) {
    threads.emplace_back([id, data = buffers.out + id * 128 * 256] {
      cudaStream_t stream;
      CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
      for (int round = 0; round < kRounds; ++round) {
        if (id < 3) launch_kernels(data, stream);
        if (id >= 3 && round % 10 == 0) id < 5 ? replay_graph(data, stream) : load_and_unload(stream);
        CHECK(cudaStreamSynchronize(stream));
        usleep(4000);
      }
    });
  }
  for (auto& thread : threads) thread.join();
  buffers.print("threads");
}

// A capture in the global mode fails if any thread makes an unsafe call meanwhile.
void capture_slowly() {
  Buffers buffers;
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamCreate(&stream));
  work<2><<<128, 256, 0, stream>>>(buffers.out);
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work<2><<<128, 256, 0, stream>>>(buffers.out);
  usleep(1200000);
  CHECK(cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphLaunch(executable, stream));
  buffers.print("capture");
}

// A change of sampler falls due while one kernel waits for the next.
void hand_over(bool stays_running) {
  int* flag;
  cudaStream_t first, second;
  CHECK(cudaHostAlloc(&flag, sizeof *flag, cudaHostAllocMapped));
  CHECK(cudaStreamCreate(&first) || cudaStreamCreate(&second));
  for (int round = 0; round < 12; ++round) {
    *flag = round == 0;
    spin<<<1, 1, 0, first>>>(flag);
    notify<<<1, 1, 0, second>>>(flag);
    CHECK(cudaDeviceSynchronize());
  }
  *flag = !stays_running;
  spin<<<1, 1, 0, first>>>(flag);
  puts("handed over");
}

int main(int count, char**) {
  if (count == 1) {
    capture_slowly();
    CHECK(cudaDeviceReset());
    run_threads();
  }
  hand_over(count > 1);
}

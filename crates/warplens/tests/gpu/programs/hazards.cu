// usage: hazards HAZARD. What only a real device, driver or CUPTI can get wrong.
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "check.h"

static float* data;

extern "C" __global__ void quick(float* out) { out[threadIdx.x] = 1; }

extern "C" __global__ void spin(volatile float* flag) {
  while (*flag) continue;
}

extern "C" __global__ void slow(float* out, long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) continue;
  out[0] = 1;
}

extern "C" __global__ void __block_size__((128, 1, 1), (2, 2, 2)) clustered(float* out) {
  out[threadIdx.x] = 1;
}

// Block 0 keeps reading a word that block 1 changes. It sees that only if its loads pass by L1.
extern "C" __global__ void fresh(int* word, int* seen) {
  if (blockIdx.x == 1) {
    for (long long start = clock64(); clock64() - start < 2000000;) continue;
    atomicExch(word, 1);
    return;
  }
  int value, all = 0;
  for (long long start = clock64(); clock64() - start < 20000000; all |= value)
    asm volatile("ld.global.u32 %0, [%1];" : "=r"(value) : "l"(word + (clock64() < 0)));
  *seen = all;
}

// It ends itself after three seconds, as Ctrl-C would.
static void hang(bool polls) {
  cudaEvent_t end;
  CHECK(cudaEventCreate(&end));
  for (int i = 0; i < 100; ++i) quick<<<1, 32>>>(data);
  spin<<<1, 1>>>(data);
  quick<<<1, 32>>>(data);
  CHECK(cudaEventRecord(end));
  std::thread([] { sleep(3), kill(getpid(), SIGKILL); }).detach();
  while (polls && cudaEventQuery(end) == cudaErrorNotReady) usleep(1000);
  cudaEventSynchronize(end);
}

// Each launch takes long enough for work to be queued in every thread at every moment.
static void many_threads() {
  std::vector<std::thread> threads;
  slow<<<1, 1>>>(data, 1);
  for (int i = 0; i < 64; ++i)
    threads.emplace_back([] {
      cudaStream_t stream;
      CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
      for (int k = 0; k < 3000; ++k) slow<<<1, 1, 0, stream>>>(data, 200000);
      CHECK(cudaStreamSynchronize(stream));
    });
  for (auto& thread : threads) thread.join();
}

template <typename Function>
static Function driver(const char* name) {
  void* function;
  CHECK(cudaGetDriverEntryPointByVersion(name, &function, 12080, cudaEnableDefault));
  return (Function)function;
}
#define DRIVER(name, ...) CHECK(driver<decltype(&name)>(#name)(__VA_ARGS__))

// The first grid fills the context's 16 multiprocessors, and the second does not.
static void green() {
  CUdevResource all, part;
  CUdevResourceDesc description;
  CUgreenCtx context;
  CUstream stream;
  unsigned groups = 1;
  DRIVER(cuDeviceGetDevResource, 0, &all, CU_DEV_RESOURCE_TYPE_SM);
  DRIVER(cuDevSmResourceSplitByCount, &part, &groups, &all, nullptr, 0, 16);
  DRIVER(cuDevResourceGenerateDesc, &description, &part, 1);
  DRIVER(cuGreenCtxCreate, &context, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  DRIVER(cuGreenCtxStreamCreate, &stream, context, CU_STREAM_NON_BLOCKING, 0);
  for (int blocks : {16, 2})
    for (int i = 0; i < 20; ++i) slow<<<blocks, 32, 0, stream>>>(data, 20000000);
  CHECK(cudaStreamSynchronize(stream));
}

static void too_much() {
  char* small = (char*)mmap(nullptr, 32 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(small, 4096, PROT_READ | PROT_WRITE);
  for (int attempt = 0; attempt < 2; ++attempt)
    puts(cudaGetErrorName(cudaMemcpy(small, data, 16 << 20, cudaMemcpyDeviceToHost)));
  cudaGetLastError();
}

static void small_stack() {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 32 << 10);
  auto launch = [](void*) -> void* { return quick<<<1, 32>>>(data), nullptr; };
  pthread_create(&thread, &attributes, launch, nullptr);
  pthread_join(thread, nullptr);
}

// A process has one subscription to CUPTI's callbacks.
static void subscribe() {
  void *handle, (*callback)() = [] {};
  dlopen(getenv("WARPLENS_CUPTI"), RTLD_LAZY | RTLD_GLOBAL);
  quick<<<1, 32>>>(data);
  CHECK(cudaDeviceSynchronize());
  auto function = (int (*)(void**, void (*)(), void*))dlsym(RTLD_DEFAULT, "cuptiSubscribe");
  printf("%d\n", function(&handle, callback, nullptr));
  quick<<<1, 32>>>(data);
}

int main(int, char** arguments) {
  auto is = [&](const char* hazard) { return strcmp(arguments[1], hazard) == 0; };
  CHECK(cudaMalloc(&data, 4096));
  CHECK(cudaMemset(data, 0, 4096));
  if (is("hang") || is("poll")) hang(is("poll"));
  if (is("threads")) many_threads();
  if (is("subscribe")) subscribe();
  if (is("green")) green();
  if (is("too_much")) too_much();
  if (is("small_stack")) small_stack();
  if (is("clusters")) clustered<<<dim3(2, 2, 2)>>>(data);
  if (is("many_clusters")) clustered<<<dim3(32, 8, 8)>>>(data);
  if (is("long")) {
    // Over a second of finished work is read while CUPTI waits for each long kernel.
    for (int i = 0; i < 2; ++i) {
      for (int k = 0; k < 50; ++k) quick<<<1, 32>>>(data);
      slow<<<1, 1>>>(data, 2000000000);
    }
  }
  if (is("fresh")) {
    int seen;
    fresh<<<2, 1>>>((int*)data, (int*)data + 256);
    CHECK(cudaMemcpy(&seen, data + 256, 4, cudaMemcpyDeviceToHost));
    printf("%d\n", seen);
  }
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  // A newer CUPTI must not have stood in for the one under test.
  return getenv("WARPLENS_CUPTI") && dlopen("libcupti.so.13", RTLD_LAZY | RTLD_NOLOAD);
}

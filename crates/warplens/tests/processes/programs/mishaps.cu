// usage: mishaps MISHAP. CUDA programs that go wrong, or that do something unusual.
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

static int* data;
static char host[1 << 18];

extern "C" __global__ void fill(int* data) { data[threadIdx.x] = 1; }

extern "C" __global__ void spin(volatile int* data) {
  while (*data) continue;
}

static void ask_for_too_much() {
  char* small = (char*)mmap(nullptr, 32 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(small, 4096, PROT_READ | PROT_WRITE);
  for (int attempt = 0; attempt < 3; attempt++) {
    puts(cudaGetErrorName(cudaMemcpy(small, data, 16 << 20, cudaMemcpyDeviceToHost)));
    puts(cudaGetErrorName(cudaMemcpy(data, small, 16 << 20, cudaMemcpyHostToDevice)));
  }
}

static void on_thread(size_t stack_bytes, bool is_cancelled, void* (*work)(void*)) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_create(&thread, &attributes, work, nullptr);
  if (is_cancelled) pthread_cancel(thread);
  pthread_join(thread, nullptr);
  puts("joined");
}

static void* launch(void*) {
  fill<<<1, 32>>>(data);
  cudaDeviceSynchronize();
  return nullptr;
}

static void* launch_until_cancelled(void*) {
  for (;;) launch(nullptr), pthread_testcancel();
}

// A handler marks while the thread is recording its calls.
static void mark_amid_calls() {
  static volatile sig_atomic_t marks;
  nvtxMarkA("first");
  signal(SIGALRM, [](int) {
    if (marks < 5000) nvtxMarkA("handler"), marks = marks + 1;
  });
  itimerval often = {{0, 50}, {0, 50}};
  setitimer(ITIMER_REAL, &often, nullptr);
  while (marks < 5000) cudaStreamSynchronize(nullptr);
}

int main(int, char** arguments) {
  auto is = [&](const char* mishap) { return strcmp(arguments[1], mishap) == 0; };
  cudaMalloc(&data, sizeof host);
  if (is("too_much")) ask_for_too_much();
  if (is("small_stack")) on_thread(48 << 10, false, launch);
  if (is("cancel")) on_thread(8 << 20, true, launch_until_cancelled);
  if (is("handler")) mark_amid_calls();
  if (is("hang")) {
    launch(nullptr);
    puts("waiting");
    fflush(stdout);
    spin<<<1, 1>>>(data);
    cudaDeviceSynchronize();
  }
  if (strstr(arguments[1], "upload")) {
    launch(nullptr);
    cudaMemcpy(data, host, sizeof host, cudaMemcpyHostToDevice);
    cudaIpcMemHandle_t handle;
    if (is("upload_to_share")) cudaIpcGetMemHandle(&handle, data);
    if (is("upload_and_fail")) return cudaFree(data), 1;
  }
}

// usage: fates FATE. Launches three kernels within an open range, then comes to a bad end.
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

extern "C" __global__ void fill(int* data) { data[threadIdx.x] = 1; }

int main(int, char** arguments) {
  auto is = [&](const char* fate) { return strcmp(arguments[1], fate) == 0; };
  int* data;
  cudaMalloc(&data, 32 * sizeof(int));
  nvtxRangePushA("open");
  for (int step = 0; step < 3; step++) fill<<<1, 32>>>(data);
  cudaDeviceSynchronize();
  nvtxMarkA("last");
  if (is("abort")) abort();
  if (is("kill")) raise(SIGKILL);
  if (is("_exit")) _exit(5);
  if (is("handler")) signal(SIGALRM, [](int) { _exit(6); }), ualarm(1000, 0);
  while (is("handler")) cudaFree(nullptr);
  if (is("fault")) {
    fill<<<1, 32>>>(nullptr);
    return puts(cudaGetErrorName(cudaDeviceSynchronize())), 7;
  }
  puts("waiting");
  fflush(stdout);
  sleep(60);
}

// The ranks take turns to keep their device 0 busy for 400 ms. With an argument, each then claims
// CUPTI for itself.
#include <cuda.h>
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define CHECK(call) \
  if (call) exit(1)

void report_kernel(const char* name, uint64_t start, uint64_t end);
int cuptiActivityRegisterCallbacks(void* requested, void* completed);

static const char PTX[] = ".version 8.0\n.target sm_90\n.address_size 64\n.entry work() { ret; }";

int main(int count, char** arguments) {
  int rank, size;
  CUcontext context;
  CUmodule module;
  CUfunction work;
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  CHECK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
  CHECK(cuModuleLoadData(&module, PTX) || cuModuleGetFunction(&work, module, "work"));
  for (int turn = 0; turn < size; turn++) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (turn != rank) continue;
    struct timespec now;
    CHECK(cuLaunchKernel(work, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t start = now.tv_sec * 1000000000ull + now.tv_nsec;
    usleep(400000);
    report_kernel("work", start, start + 400000000);
  }
  if (count > 1) CHECK(cuptiActivityRegisterCallbacks(NULL, NULL));
  return MPI_Finalize();
}

// Threads that work together, or wait for each other.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <cuda/barrier>

#include "expect.h"

namespace cg = cooperative_groups;
constexpr unsigned kAll = 0xffffffff;

__global__ void shuffles(int* out) {
  int lane = threadIdx.x, sum = lane;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(kAll, sum, step);
  out[lane] = sum + __shfl_up_sync(kAll, lane, 1, 8) * 1000;
  out[32 + lane] = __match_any_sync(kAll, lane / 4) & __ballot_sync(kAll, lane & 1);
  out[64 + lane] = cg::reduce(cg::tiled_partition<8>(cg::this_thread_block()), lane, cg::plus<int>());
}

__noinline__ __device__ int neighbour(int value) { return __shfl_xor_sync(kAll, value, 1); }

__global__ void across_paths(int* out) {
  if (threadIdx.x & 1) {
    out[threadIdx.x] = neighbour(1);
    asm volatile("barrier.sync 0;");
  } else {
    out[threadIdx.x] = 10 * __shfl_xor_sync(kAll, 2, 1);
    asm volatile("barrier.sync 0; // even");
  }
  if (threadIdx.x >= 40) return;
  out[64] = __syncthreads_count(threadIdx.x % 4 == 0);
}

__global__ void locked_sum(int* lock, volatile int* sum) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  *sum = *sum + 1;
  __threadfence();
  atomicExch(lock, 0);
}

// The first block waits for the last, which cannot have started yet.
__global__ void countdown(volatile int* turn) {
  if (threadIdx.x == 0) {
    while (*turn != gridDim.x - 1 - blockIdx.x) {
    }
    *turn = *turn + 1;
  }
}

__global__ void whole_grid(int* data) {
  data[blockIdx.x] = blockIdx.x;
  cg::this_grid().sync();
  data[gridDim.x + blockIdx.x] = data[gridDim.x - 1 - blockIdx.x];
}

__global__ void atomics(int* counts, double* sum) {
  __shared__ float local;
  if (threadIdx.x == 0) local = 0;
  __syncthreads();
  atomicAdd(&local, 0.5f);
  atomicMin(&counts[0], -int(threadIdx.x));
  atomicInc(reinterpret_cast<unsigned*>(&counts[1]), 6);
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(sum, local);
}

__global__ void staged(int* data, float2* sums) {
  __shared__ int tile[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> ready;
  if (threadIdx.x == 0) init(&ready, 64);
  data[threadIdx.x] = threadIdx.x;
  __syncthreads();
  cuda::memcpy_async(cg::this_thread_block(), tile, data, sizeof tile, ready);
  ready.arrive_and_wait();
  data[threadIdx.x] = tile[63 - threadIdx.x];
  ready.arrive_and_wait();
  atomicAdd(sums, make_float2(1, data[63 - threadIdx.x]));
}

struct Shape {
  __device__ virtual int area(int size) const { return size * size; }
};
struct Line : Shape {
  __device__ int area(int) const override { return 0; }
};
__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__global__ void calls(int* out) {
  Shape* shape = threadIdx.x & 1 ? new Shape : new Line;
  out[threadIdx.x] = shape->area(threadIdx.x) + fibonacci(threadIdx.x);
  delete shape;
}

int main() {
  int* out = managed<int>(256);
  auto finish = [] { CHECK(cudaDeviceSynchronize()); };
  shuffles<<<1, 32>>>(out), finish();
  EXPECT(out[8] == 8496 && out[10] == 9496 && out[32 + 5] == 0xa0 && out[64 + 9] == 92);
  across_paths<<<1, 64>>>(out), finish();
  EXPECT(out[0] == 10 && out[33] == 2 && out[64] == 10);
  calls<<<1, 12>>>(out), finish();
  EXPECT(out[10] == 55 && out[11] == 121 + 89);
  float2* sums = managed<float2>(1);
  staged<<<1, 64>>>(out, sums), finish();
  EXPECT(out[1] == 62 && sums->x == 64 && sums->y == 63 * 32);
  void* arguments[] = {&out};
  CHECK(cudaLaunchCooperativeKernel((void*)whole_grid, 16, 64, arguments));
  finish();
  EXPECT(out[16] == 15 && out[31] == 0);

  int* cells = managed<int>(5);
  double* sum = managed<double>(1);
  locked_sum<<<3, 64>>>(cells, cells + 1);
  countdown<<<16, 64>>>(cells + 2);
  atomics<<<10, 100>>>(cells + 3, sum), finish();
  EXPECT(cells[1] == 192 && cells[2] == 16 && cells[3] == -99 && cells[4] == 1000 % 7 && *sum == 500);
  puts("ok");
}

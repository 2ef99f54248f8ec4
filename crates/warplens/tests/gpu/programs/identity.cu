// Kernels whose results a careless twin would change.
#include "check.h"

__device__ float scale = 3.0f;
__device__ unsigned visits;
static __device__ float table[4] = {1, 2, 3, 4};
__device__ float* chosen = &table[2];
__constant__ float weights[8];

// Without a rounding mode, so that it is ptxas that decides whether they fuse.
__device__ __forceinline__ float times(float a, float b) {
  float product;
  asm volatile("mul.f32 %0, %1, %2;" : "=f"(product) : "f"(a), "f"(b));
  return product;
}
__device__ __forceinline__ float minus(float a, float b) {
  float difference;
  asm volatile("sub.f32 %0, %1, %2;" : "=f"(difference) : "f"(a), "f"(b));
  return difference;
}

__device__ __noinline__ float halve(float x) { return x / 2; }
__device__ __noinline__ float negate(float x) { return -x; }
__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ float rotate(float x) {
  __shared__ float ring[256];
  ring[threadIdx.x] = x;
  __syncthreads();
  return ring[(threadIdx.x + 1) % 256];
}

extern "C" {
__global__ void variables(const float* in, float* out) {
  atomicAdd(&visits, 1);
  out[tid()] = in[tid()] * scale + weights[tid() % 8] + table[tid() % 4] + *chosen;
}

__global__ void change_variables(const float*, float*) {
  table[2] += 1;
  printf("visited %u times\n", visits);
}

__global__ void __launch_bounds__(1024) register_limit(const float* in, float* out) {
  float held[56];
#pragma unroll
  for (int k = 0; k < 56; ++k) held[k] = in[(tid() + k * 33) % kWords];
#pragma unroll 1
  for (int round = 0; round < 5; ++round) {
#pragma unroll
    for (int k = 0; k < 56; ++k) held[k] = held[k] * 0.5f + held[(k + 7) % 56] * in[round + k];
  }
  float sum = 0;
#pragma unroll
  for (int k = 0; k < 56; ++k) sum += held[k];
  out[tid()] = sum;
}

// Fused, this is the product's rounding error; unfused, it is zero.
__global__ void fused(const float* in, float* out) {
  float a = in[tid()], b = in[tid() + 1];
  volatile float* scratch = out + kWords / 2;
  float product = times(a, b);
#pragma unroll
  for (int k = 0; k < 12; ++k) scratch[k * 4096 + tid() * (k % 2 + 1) % 4096] = k;
  out[tid()] = minus(product, __fmul_rn(a, b * in[kWords - 1] / in[kWords - 1]));
}

__global__ void not_fused(const float* in, float* out) {
  float product = times(in[tid()], in[tid() + 1]), x = in[tid() + 2];
#pragma unroll 1
  for (int k = 0; k < threadIdx.x % 3; ++k) x = __sinf(x);
  out[tid()] = minus(product, x);
}

// ptxas unrolls the loop, and then fuses across what were its branches.
__global__ void fused_by_unrolling(const float* in, float* out) {
  float product = times(in[tid()], in[tid() + 1]), x = in[tid() + 2];
  asm volatile(
      "{ .reg .b32 n; .reg .pred p; mov.u32 n, 3;\n"
      "again: sin.approx.f32 %0, %0; sub.u32 n, n, 1; setp.ne.u32 p, n, 0; @p bra again; }"
      : "+f"(x));
  out[tid()] = minus(product, x);
}

__global__ void maths(const float* in, float* out) {
  float x = in[tid()];
  double y = in[tid() + 5];
  out[tid()] = sinf(x * 1e6f) + powf(x, 2.7f) * erfcf(x) + tgammaf(x) + __fdividef(x, 3.3f) + j0f(x * 9) +
               float(1e9 * (cos(y * 1e12) + log1p(y) * exp(y) - floor(cos(y * 1e12) + log1p(y) * exp(y))));
}

__global__ void exit_before_barrier(const float* in, float* out) {
  __shared__ float tile[256];
  if (threadIdx.x >= 77) return;
  float sum = 0;
  for (int round = 0; round < in[0] * 8; ++round) {
    tile[threadIdx.x] = in[tid() + round];
    __syncthreads();
    sum += tile[76 - threadIdx.x] + __shfl_sync(0xffffffff, sum, 0);
    __syncthreads();
  }
  out[tid()] = sum + __popc(__ballot_sync(0xffffffff, true));
}

__global__ void lock_in_warp(const float*, float* out) {
  int* lock = reinterpret_cast<int*>(out + kWords - 1);
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  *(volatile float*)out = *(volatile float*)out + 1;
  __threadfence();
  atomicExch(lock, 0);
}

__global__ void shared_in_callee(const float* in, float* out) { out[tid()] = rotate(in[tid()]); }

__global__ void large_shared(const float* in, float* out) {
  extern __shared__ float pool[];
  pool[threadIdx.x * 97] = in[tid()];
  __syncthreads();
  out[tid()] = pool[(255 - threadIdx.x) * 97];
}

__global__ void through_pointer(const float* in, float* out) {
  float (*volatile operation)(float) = tid() % 2 ? halve : negate;
  out[tid()] = operation(in[tid()]);
}

__global__ void recursive(const float*, float* out) { out[tid()] = fibonacci(tid() % 7); }
}

int main() {
  Buffers buffers;
  for (int round = 0; round < 3; ++round) {
    float factor = round + 0.25f, values[8] = {1, factor, 3, 4, 5, 6, factor * 7, 8};
    CHECK(cudaMemcpyToSymbol(scale, &factor, sizeof factor));
    CHECK(cudaMemcpyToSymbolAsync(weights, values, sizeof values));
    RUN(buffers, variables, 1024, 256);
    RUN(buffers, change_variables, 1, 1);
  }
  unsigned seen;
  CHECK(cudaMemcpyFromSymbol(&seen, visits, sizeof seen));
  printf("the host sees %u visits\n", seen);

  RUN(buffers, register_limit, 600, 1024);
  RUN(buffers, fused, 1024, 256);
  RUN(buffers, not_fused, 1024, 256);
  RUN(buffers, fused_by_unrolling, 1024, 256);
  RUN(buffers, maths, 1024, 256);
  RUN(buffers, exit_before_barrier, 1024, 256);
  RUN(buffers, lock_in_warp, 2, 64);
  RUN(buffers, shared_in_callee, 1024, 256);
  CHECK(cudaFuncSetAttribute(large_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 99 * 1024));
  RUN(buffers, large_shared, 1024, 256, 99 * 1024);
  RUN(buffers, through_pointer, 4, 256);
  RUN(buffers, recursive, 4, 256);

  variables<<<1, 2048>>>(buffers.in, buffers.out);
  printf("too many threads: %s\n", cudaGetErrorName(cudaGetLastError()));
  return 7;
}

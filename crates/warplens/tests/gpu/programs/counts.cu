// Kernels whose counts can be worked out on paper; `counts.rs` has the answers.
#include "check.h"

__device__ __noinline__ float fetch(const float* pointer) { return *(const volatile float*)pointer; }
__device__ __noinline__ void leave_if(bool condition) {
  if (condition) asm volatile("exit;");
}

extern "C" {
__global__ void cuboid(const float* in, float* out) {
  int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  out[block * 64 + thread] = in[block * 64 + thread];
}

__global__ void generic(const float* in, float* out) {
  __shared__ float tile[1024];
  tile[threadIdx.x * 32] = 1;
  __syncthreads();
  out[threadIdx.x] =
      fetch(threadIdx.x < 8 ? tile + threadIdx.x * 32 : in + threadIdx.x) + fetch(in + threadIdx.x);
}

__global__ void predicated(const float* in, float* out) {
  float x = 0;
  asm volatile("{ .reg .pred p; setp.ge.u32 p, %2, 40; @!p ld.global.f32 %0, [%1]; }"
               : "+f"(x)
               : "l"(in + threadIdx.x * 8), "r"(threadIdx.x));
  out[threadIdx.x] = x;
}

__global__ void scattered(const float* in, float* out) {
  const char* bytes = reinterpret_cast<const char*>(in);
  out[threadIdx.x] = in[(threadIdx.x * 7 % 4) * 64 + threadIdx.x % 8 / 4] + bytes[31 - threadIdx.x];
}

__global__ void exits_in_call(const float* in, float* out) {
#pragma unroll 1
  for (int k = 0; k < 100; ++k) {
    out[k * 32 + threadIdx.x] = k;
    leave_if(k == 9);
  }
}

__global__ void atomics(const float*, float* out) {
  __shared__ int bins[32];
  atomicAdd(&bins[threadIdx.x], 1);
  atomicAdd(out + threadIdx.x * 8, 1.0f);
}

__global__ void long_running(const float* in, float* out) {
  float x = in[0];
#pragma unroll 1
  for (int k = 0; k < 40000; ++k) x += ((const volatile float*)in)[threadIdx.x % 32 * 8];
  out[tid()] = x;
}
}

int main() {
  Buffers buffers;
  RUN(buffers, cuboid, dim3(2, 3, 4), dim3(5, 3, 3));
  RUN(buffers, generic, 1, 32);
  RUN(buffers, predicated, 1, 96);
  RUN(buffers, scattered, 1, 32);
  RUN(buffers, exits_in_call, 1, 32);
  RUN(buffers, atomics, 1, 32);
  RUN(buffers, long_running, 512, 256);
}

// Starts CUDA, and launches each kernel once its standard input has ended.
#include <cstdio>

__device__ void fill(float* out, int rows) {
  for (int row = 0; row < rows; ++row) out[row * 64 + threadIdx.x] = row;
}

extern "C" {
__global__ void full(float* out, int rows) { fill(out, rows); }
__global__ void partial(float* out, int rows) { fill(out, rows); }
__global__ void straight(float* out) { out[threadIdx.x] = 1; }
}

int main() {
  float* out;
  cudaMalloc(&out, 4096);
  getchar();
  full<<<1, 64>>>(out, 5);
  partial<<<1, 40>>>(out, 5);
  straight<<<1, 32>>>(out);
  return cudaDeviceSynchronize();
}

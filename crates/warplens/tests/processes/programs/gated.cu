// usage: gated BLOCKS THREADS STRIDE. One kernel that does the same work with any number of threads.
#include <cstdlib>

constexpr int kCount = 1 << 16;

extern "C" __global__ void add(float* values, int stride) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < kCount; i += gridDim.x * blockDim.x)
    values[i * stride] += 1;
}

int main(int, char** arguments) {
  float* values;
  cudaMalloc(&values, 8 * kCount * sizeof(float));
  add<<<atoi(arguments[1]), atoi(arguments[2])>>>(values, atoi(arguments[3]));
  cudaDeviceSynchronize();
}

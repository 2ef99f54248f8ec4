// Kernels whose use of each unit, and whose footprints, follow from their source.
#include <cstdio>
#include <nvtx3/nvToolsExt.h>

__device__ int tid() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" {
__global__ void arithmetic(float* a, double* b) {
  a[tid()] = fmaf(a[tid()], 3.0f, 1.0f);
  b[tid()] = b[tid()] * a[tid()];
}

// Each warp's lanes go to 4 addresses in global memory, and to 8 in shared memory.
__global__ void collisions(float* a) {
  __shared__ int bins[8];
  atomicAdd(a + threadIdx.x % 4, 1.0f);
  a[8 + tid()] = atomicAdd(bins + threadIdx.x % 8, 1);
}

// The second load needs the first, and the third does not.
__global__ void chase(const int* next, int* out) { out[tid()] = next[next[tid()]] + next[tid() + 1]; }

__global__ void strided(float* a, int stride) { a[tid() * stride] = 1; }
}

int main() {
  void *a, *b;
  cudaMalloc(&a, 1 << 20), cudaMalloc(&b, 1 << 20);
  cudaMemset(a, 0, 1 << 20);
  chase<<<2, 64>>>((int*)a, (int*)b);
  arithmetic<<<2, 64>>>((float*)a, (double*)b);
  collisions<<<2, 64>>>((float*)a);
  for (int step = 0; step < 50; ++step) {
    nvtxRangePushA("step");
    strided<<<2, 64>>>((float*)a, 1);  // dense
    nvtxRangePushA("inner");
    strided<<<2, 64>>>((float*)a, 8);  // sparse
    nvtxRangePop(), nvtxRangePop();
  }
  puts(cudaGetErrorString(cudaDeviceSynchronize()));
}

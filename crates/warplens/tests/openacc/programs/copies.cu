// Wasted and needed copies side by side. Each line that the tests look for ends with a mark.
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <vector>

constexpr int N = 1 << 16, BYTES = N * sizeof(int), STEPS = 5;
constexpr cudaMemcpyKind UP = cudaMemcpyHostToDevice, DOWN = cudaMemcpyDeviceToHost;

__global__ void add(int* to, const int* from) { to[threadIdx.x] += from[threadIdx.x] + 1; }

int main() {
  std::vector<int> weights(N, 1), input(N), state(N), spare(N), left(N, 2), right(N, 3), big(32 * N);
  int *a, *b, *c, *wide, *pinned, *edited;
  cudaMalloc(&a, BYTES), cudaMalloc(&b, BYTES), cudaMalloc(&c, BYTES), cudaMalloc(&wide, 32 * BYTES);
  cudaMallocHost(&pinned, BYTES), cudaMallocHost(&edited, BYTES);
  cudaStream_t stream;
  cudaStreamCreate(&stream);

  for (int step = 0; step < STEPS; ++step) {
    cudaMemcpy(a, weights.data(), BYTES, UP);  // same again
    input[N - 1] = step;
    cudaMemcpy(b, input.data(), BYTES, UP);
    add<<<1, 32>>>(b, a);
  }
  for (int step = 0; step < STEPS; ++step) {
    cudaMemcpy(c, state.data(), BYTES, cudaMemcpyDefault);  // round trip
    add<<<1, 32>>>(c, a);
    cudaMemcpy(state.data(), c, BYTES, DOWN);
  }
  // Two tiles take turns in one buffer.
  for (int step = 0; step < 2 * STEPS; ++step) {
    cudaMemcpy(a, (step % 2 ? left : right).data(), BYTES, UP);
    add<<<1, 32>>>(c, a);
  }
  for (int step = 0; step < STEPS; ++step) {
    add<<<1, 32, 0, stream>>>(c, a);
    add<<<1, 32, 0, stream>>>(b, a);
    cudaMemcpyAsync(pinned, c, BYTES, DOWN, stream);
    cudaMemcpyAsync(edited, b, BYTES, DOWN, stream);
    cudaStreamSynchronize(stream);
    edited[N - 1] += 1;
    cudaMemcpyAsync(c, pinned, BYTES, UP, stream);  // after a wait
    cudaMemcpyAsync(b, edited, BYTES, UP, stream);
    cudaStreamSynchronize(stream);
  }
  add<<<1, 32>>>(c, b);
  cudaDeviceSynchronize();

  cudaMemcpy(a, spare.data(), BYTES, UP);  // overwritten
  cudaMemset(a, 0, BYTES);
  for (int step = 0; step < STEPS; ++step) {
    int* scratch;
    cudaMalloc((void**)&scratch, BYTES);  // allocated again
    big[0] = step;
    cudaMemcpy(wide, big.data(), 32 * BYTES, UP);  // pageable
    add<<<1, 32>>>(scratch, wide);
    cudaFree(scratch);
  }
#ifdef MANAGED
  cudaMallocManaged(&a, BYTES);
#endif
  printf("%d %d %s\n", state[0], pinned[0], cudaGetErrorName(cudaGetLastError()));
}

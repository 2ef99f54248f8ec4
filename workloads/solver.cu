// Jacobi iterations that read their residual back each time.
//
// usage: solver [fixed]
// `fixed` looks at the residual once in 100 iterations.

#include <chrono>
#include <cstdio>
#include <utility>
#include <vector>

constexpr int SIDE = 1024, ITERATIONS = 5000;

__global__ void relax(const float* from, float* to, float* residual) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, at = y * SIDE + x;
  if (x == 0 || y == 0 || x == SIDE - 1 || y == SIDE - 1) return;
  to[at] = 0.25f * (from[at - 1] + from[at + 1] + from[at - SIDE] + from[at + SIDE]);
  if (x == SIDE / 2 && y == 1) *residual = fabsf(to[at] - from[at]);
}

int main(int argc, char**) {
  const int interval = argc > 1 ? 100 : 1;
  std::vector<float> grid(SIDE * SIDE);
  std::fill_n(grid.begin(), SIDE, 1.0f);
  const size_t bytes = grid.size() * sizeof(float);
  float *from, *to, *residual, latest = 1;
  cudaMalloc(&from, bytes);
  cudaMalloc(&to, bytes);
  cudaMalloc(&residual, sizeof(float));
  cudaMemcpy(from, grid.data(), bytes, cudaMemcpyHostToDevice);
  cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToDevice);

  auto start = std::chrono::steady_clock::now();
  for (int i = -100; i < ITERATIONS && latest >= 0; i++) {
    if (i == 0) start = std::chrono::steady_clock::now();
    relax<<<dim3(SIDE / 256, SIDE), 256>>>(from, to, residual);
    std::swap(from, to);
    if ((i + 1) % interval == 0)
      cudaMemcpy(&latest, residual, sizeof(float), cudaMemcpyDeviceToHost);  // solver
  }
  std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
  std::printf("residual %g, %.5f ms per step\n", latest, took.count() / ITERATIONS);
  return cudaGetLastError();
}

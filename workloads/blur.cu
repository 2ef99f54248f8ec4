// Blurs a square image again and again. The manual's walk-through speeds it up.
// usage: blur [SIDE, a multiple of 32; default 8192]
#include <cstdio>
#include <cstdlib>
#include <utility>

__global__ void draw(float* image) {
  unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  image[at] = at % 251;
}

__global__ void blur(const float* in, float* out, int side) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  int column = blockIdx.y * blockDim.y + threadIdx.y;
  int at = row * side + column;
  if (row == 0 || column == 0 || row == side - 1 || column == side - 1) return;
  out[at] = 0.25f * (in[at - 1] + in[at + 1] + in[at - side] + in[at + side]);
}

int main(int argc, char** argv) {
  const int side = argc > 1 ? atoi(argv[1]) : 8192, passes = 100;
  float *in, *out, pixel, ms;
  for (float** image : {&in, &out}) {
    if (cudaMalloc(image, sizeof(float) * side * side))
      return fputs("no GPU, or too little memory\n", stderr), 1;
    draw<<<side * side / 256, 256>>>(*image);
  }
  cudaEvent_t start, end;
  cudaEventCreate(&start), cudaEventCreate(&end);
  cudaEventRecord(start);
  for (int pass = 0; pass < passes; ++pass) {
    blur<<<dim3(side / 32, side / 8), dim3(32, 8)>>>(in, out, side);
    std::swap(in, out);
  }
  cudaEventRecord(end), cudaEventSynchronize(end), cudaEventElapsedTime(&ms, start, end);
  cudaMemcpy(&pixel, in + 5 * side + 9, sizeof pixel, cudaMemcpyDeviceToHost);
  printf("pixel %.3f, %.3f ms per pass\n", pixel, ms / passes);
  return cudaGetLastError();
}

// A kernel that loads and stores, to be built with options of `ptxas`.
extern "C" __global__ void copy(float* out, float* in) { out[threadIdx.x] = in[threadIdx.x]; }

int main() {
  float* values;
  cudaMalloc(&values, 4096);
  copy<<<1, 32>>>(values, values + 32);
  cudaDeviceSynchronize();
}

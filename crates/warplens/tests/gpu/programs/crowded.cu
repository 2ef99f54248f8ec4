// Constant memory is full, which leaves a twin no room for its table of addresses.
#include "check.h"

__constant__ float table[16384] = {1, 2, 3};
__device__ float scale = 3;

extern "C" __global__ void crowded(const float* in, float* out) {
  out[tid()] = in[tid()] * scale + table[tid()];
}

int main() {
  Buffers buffers;
  RUN(buffers, crowded, 64, 256);
}

// A kernel that launches itself from the device, between ordinary ones.
#include "check.h"

extern "C" {
__global__ void plain(const float* in, float* out) { out[tid()] += in[tid()]; }
__global__ void nested(float* out, int depth) {
  atomicAdd(out, 1);
  if (depth > 0) nested<<<1, 1>>>(out, depth - 1);
}
}

int main() {
  Buffers buffers;
  for (int k = 0; k < 3; ++k) {
    nested<<<1, 1>>>(buffers.out, 2);
    RUN(buffers, plain, 64, 256);
  }
}

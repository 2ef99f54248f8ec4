// A NaN that one thread makes, in the middle one of three kernels.
#include "check.h"

extern "C" {
__global__ void prepare(const float* in, float* out) { out[tid()] = fmaxf(-INFINITY, in[tid()]); }

__global__ void normalise(const float* in, float* out) {
  float spread = tid() == 1234 ? -out[tid()] : out[tid()];
  float root = sqrtf(spread);
  out[tid()] = in[tid()] * root + 1;
}

__global__ void finish(const float*, float* out) { out[tid()] = out[tid()] * 3; }
}

int main() {
  Buffers buffers;
  RUN(buffers, prepare, 16, 256);
  RUN(buffers, normalise, 16, 256);
  RUN(buffers, finish, 16, 256);
}

// Shared accesses of every width in 512 random patterns, with lanes off and lanes in pairs.
#include <random>

#include "check.h"

constexpr int kPatterns = 512;

#define KERNEL(name, width, access)                                            \
  extern "C" __global__ void name(const int* patterns, unsigned* out) {        \
    __shared__ uint4 tile[256];                                                \
    int index = patterns[tid()];                                               \
    unsigned address = __cvta_generic_to_shared(tile) + max(index, 0) * width; \
    unsigned x = 0, y = 0, z = 0, w = 0;                                       \
    access;                                                                    \
    out[tid()] = x ^ y ^ z ^ w;                                                \
  }
#define LOAD(text) \
  if (index >= 0) asm volatile(text : "+r"(x), "+r"(y), "+r"(z), "+r"(w) : "r"(address))
#define STORE(text) \
  if (index >= 0) asm volatile(text ::"r"(address), "r"(index))

KERNEL(load1, 1, LOAD("ld.volatile.shared.u8 %0, [%4];"))
KERNEL(load4, 4, LOAD("ld.volatile.shared.u32 %0, [%4];"))
KERNEL(load8, 8, LOAD("ld.volatile.shared.v2.u32 {%0, %1}, [%4];"))
KERNEL(load16, 16, LOAD("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];"))
KERNEL(store4, 4, STORE("st.volatile.shared.u32 [%0], %1;"))
KERNEL(store8, 8, STORE("st.volatile.shared.v2.u32 [%0], {%0, %1};"))
KERNEL(store16, 16, STORE("st.volatile.shared.v4.u32 [%0], {%0, %1, %0, %1};"))
KERNEL(matrices, 16, index = 0; LOAD("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%4];"))

int main() {
  std::mt19937 random(1);
  std::vector<int> patterns(kPatterns * 32);
  for (int pattern = 0; pattern < kPatterns; ++pattern) {
    int* lanes = &patterns[pattern * 32];
    unsigned span = 2 << random() % 8, pairing = random() % 4, off = random() % 2 * (random() % 10),
             stride = random() % 16;
    for (int lane = 0; lane < 32; ++lane) {
      lanes[lane] = lane & pairing ? lanes[lane & ~pairing] : stride < 4 ? lane * stride : random() % span;
    }
    for (int lane = 0; lane < 32; ++lane) lanes[lane] = random() % 10 < off ? -1 : lanes[lane];
  }
  int* device;
  unsigned* out;
  CHECK(cudaMalloc(&device, patterns.size() * 4));
  CHECK(cudaMalloc(&out, patterns.size() * 4));
  CHECK(cudaMemcpy(device, patterns.data(), patterns.size() * 4, cudaMemcpyHostToDevice));
  for (auto kernel : {load1, load4, load8, load16, store4, store8, store16, matrices})
    kernel<<<kPatterns, 32>>>(device, out);
  CHECK(cudaDeviceSynchronize());
}

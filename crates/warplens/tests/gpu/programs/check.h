// What the test programs share: error checks, input, and a checksum of every output bit.
#pragma once
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call)                                                     \
  do {                                                                  \
    if (int status = (call)) {                                          \
      fprintf(stderr, "%s:%d: error %d\n", __FILE__, __LINE__, status); \
      exit(1);                                                          \
    }                                                                   \
  } while (0)

constexpr int kWords = 1 << 20;

__device__ __forceinline__ int tid() { return blockIdx.x * blockDim.x + threadIdx.x; }

struct Buffers {
  float *in, *out;

  Buffers() {
    std::vector<float> host(kWords);
    for (int i = 0; i < kWords; ++i) host[i] = 0.5f + (i * 7919u % 10007) / 9973.0f;
    CHECK(cudaMalloc(&in, kWords * 4));
    CHECK(cudaMalloc(&out, kWords * 4));
    CHECK(cudaMemcpy(in, host.data(), kWords * 4, cudaMemcpyHostToDevice));
    CHECK(cudaMemset(out, 0, kWords * 4));
    CHECK(cudaDeviceSynchronize());
  }

  void print(const char* name) {
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    std::vector<uint32_t> bits(kWords);
    CHECK(cudaMemcpy(bits.data(), out, kWords * 4, cudaMemcpyDeviceToHost));
    uint64_t sum = 0;
    for (uint32_t word : bits) sum = sum * 1099511628211ull + word;
    printf("%-16s %016llx\n", name, (unsigned long long)sum);
  }
};

#define RUN(buffers, kernel, ...)                     \
  do {                                                \
    kernel<<<__VA_ARGS__>>>(buffers.in, buffers.out); \
    buffers.print(#kernel);                           \
  } while (0)

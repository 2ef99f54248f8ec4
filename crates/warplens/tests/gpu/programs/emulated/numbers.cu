// Device arithmetic against the same expressions on the host.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdint>

#include "expect.h"

constexpr int kThreads = 256, kResults = 64;

__host__ __device__ void evaluate(int index, double* out) {
  double x = (index - 100.3) / 7, positive = fabs(x);
  float y = x;
  uint64_t bits = 0x9e3779b97f4a7c15ull * (index + 1);
  int64_t negative = bits;
  unsigned __int128 wide = (unsigned __int128)bits * (bits >> 3) - bits + ((unsigned __int128)index << 70);
  __half half = __float2half(y);
  __half2 halves = __hmul2(__floats2half2_rn(y, 3), __floats2half2_rn(0.3f, y));
  double results[] = {
      sin(x * 1e6),
      cos(x),
      tan(x),
      exp(x),
      log(positive),
      pow(positive, x),
      atan2(x, 2.0),
      erf(x),
      cbrt(x),
      tgamma(positive),
      fmod(x, 0.7),
      floor(x),
      rint(x),
      round(x),
      1 / x,
      sqrt(positive),
      hypot(x, 3.0),
      sinf(y * 1e5f),
      expf(y),
      logf(fabsf(y)),
      powf(fabsf(y), 1.7f),
      tanhf(y),
      erfcf(y / 4),
      atanf(y),
      log1pf(y * y),
      fminf(y, NAN),
      copysignf(2, y),
      ldexpf(y, -130),
      truncf(y),
      double(int(y)),
      double(float(negative)),
      double(negative / (index - 300)),
      double(bits % 1000003),
      double(int8_t(bits) >> 2),
      double(int16_t(bits) % 7),
      double(uint32_t(bits) / 13),
      double(uint64_t(wide >> 64) % 4099),
      double(uint64_t(wide / 1000003) % 4099),
      __half2float(half),
      __half2float(half * half),
      __half2float(__hmax(half, -half)),
      double(half < __half(1)),
      __low2float(halves),
      __high2float(halves),
      __bfloat162float(__float2bfloat16(y) + __float2bfloat16(1)),
      __half2float(__float2half_rd(y)),
      double(__half2int_rz(half)),
  };
  for (double result : results) *out++ = result;
}

__global__ void evaluate_all(double* out) { evaluate(threadIdx.x, out + threadIdx.x * kResults); }

int main() {
  double* out = managed<double>(kThreads * kResults);
  evaluate_all<<<1, kThreads>>>(out);
  CHECK(cudaDeviceSynchronize());
  for (int index = 0; index < kThreads; ++index) {
    double expected[kResults] = {};
    evaluate(index, expected);
    for (int at = 0; at < kResults; ++at) {
      // Double-precision functions, single-precision functions, then what must be exact.
      double tolerance = at < 17 ? 1e-13 : at < 25 ? 1e-6 : 0, found = out[index * kResults + at];
      if (!(fabs(found - expected[at]) <= tolerance * fabs(expected[at])))
        return printf("result %d of thread %d is %.17g, not %.17g\n", at, index, found, expected[at]), 1;
    }
  }
  puts("ok");
}

// Real template code: sorts, scans and reductions from CUB and Thrust.
#include <thrust/device_vector.h>
#include <thrust/random.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>
#include <thrust/transform_reduce.h>

#include <cstdio>
#include <cub/cub.cuh>

struct Draw {
  __device__ float operator()(int index) const {
    thrust::minstd_rand engine;
    engine.discard(index);
    return thrust::normal_distribution<float>()(engine);
  }
};

struct Square {
  __device__ double operator()(float x) const { return double(x) * x; }
};

int main() {
  constexpr int kCount = 1 << 20;
  thrust::device_vector<float> values(kCount);
  thrust::tabulate(values.begin(), values.end(), Draw());
  thrust::sort(values.begin(), values.end());
  double energy = thrust::transform_reduce(values.begin(), values.end(), Square(), 0.0, cuda::std::plus<>());

  thrust::device_vector<int> sums(kCount);
  const int* bits = reinterpret_cast<const int*>(values.data().get());
  size_t bytes = 0;
  cub::DeviceScan::InclusiveSum(nullptr, bytes, bits, sums.data().get(), kCount);
  thrust::device_vector<char> scratch(bytes);
  cub::DeviceScan::InclusiveSum(scratch.data().get(), bytes, bits, sums.data().get(), kCount);
  printf("%a %a %d\n", energy, float(values[kCount / 3]), int(sums.back()));
}

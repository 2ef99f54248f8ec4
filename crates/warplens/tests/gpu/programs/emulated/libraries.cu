// Thrust, and through it CUB.
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <numeric>

#include "expect.h"

int main() {
  thrust::host_vector<int> host(50000);
  for (size_t i = 0; i < host.size(); ++i) host[i] = i * 7919 % 10007 - 5000;
  thrust::device_vector<int> device = host;
  EXPECT(thrust::reduce(device.begin(), device.end()) == std::accumulate(host.begin(), host.end(), 0));
  thrust::sort(device.begin(), device.end());
  thrust::inclusive_scan(device.begin(), device.end(), device.begin());
  std::sort(host.begin(), host.end());
  std::partial_sum(host.begin(), host.end(), host.begin());
  EXPECT(thrust::host_vector<int>(device) == host);
  puts("ok");
}

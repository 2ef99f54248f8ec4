// More kernels that each make one mistake, on the line marked with its name.
// usage: more_mistakes CASE [fixed] [small]
// Prints the time of a launch. `fixed` does the same job without the mistake; `small` suits the emulator.
#include <cstdio>
#include <cstring>
#include <string>

__device__ int tid() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ unsigned mix(unsigned x) {
  x = (x ^ (x >> 16)) * 0x7feb352du;
  x = (x ^ (x >> 15)) * 0x846ca68bu;
  return x ^ (x >> 16);
}

template <bool fixed>
__global__ void bins(unsigned* counts) {
  __shared__ unsigned own[64];
  if (fixed && threadIdx.x < 64) own[threadIdx.x] = 0;
  __syncthreads();
  for (int k = 0; k < 16; ++k) atomicAdd((fixed ? own : counts) + mix(tid() * 16 + k) % 64, 1);  // bins
  __syncthreads();
  if (fixed && threadIdx.x < 64) atomicAdd(counts + threadIdx.x, own[threadIdx.x]);
}

// One item in eight needs the long computation.
template <bool fixed>
__global__ void split(const float* a, float* b) {
  float x = a[tid()];
  if ((fixed ? blockIdx.x : threadIdx.x) % 8 == 0) {  // split
    for (int k = 0; k < 1024; ++k) x = x * x + 0.25f;
  }
  b[tid()] = x;
}

template <bool fixed>
__global__ void __launch_bounds__(256, fixed ? 1 : 8) spills(const float* a, float* b, int rounds) {
  float state[48], sum = 0;
#pragma unroll
  for (int k = 0; k < 48; ++k) state[k] = a[tid()] + k;
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int k = 0; k < 48; ++k) state[k] = state[k] * state[(k + 7) % 48] + 0.5f;  // spills
  }
#pragma unroll
  for (int k = 0; k < 48; ++k) sum += state[k];
  b[tid()] = sum;
}

// The same work is cut into one block more than a wave, or into exactly a wave.
__global__ void wave(const float* a, float* b, int rounds) {
  float x = a[tid()];
  for (int k = 0; k < rounds; ++k) x = x * x + 0.25f;  // wave
  b[tid()] = x;
}

__global__ void tiny(const float* a, float* b) {
  float x = a[tid()];
  for (int k = 0; k < 256; ++k) x = x * x + 0.25f;  // tiny
  b[tid()] = x;
}

template <bool fixed>
__global__ void banks(const float* a, float* b, int n) {
  __shared__ float tile[32][32 + fixed];
  int x = threadIdx.x % 32, left = blockIdx.x % (n / 32) * 32, top = blockIdx.x / (n / 32) * 32;
  for (int y = threadIdx.x / 32; y < 32; y += 8) tile[y][x] = a[(top + y) * n + left + x];
  __syncthreads();
  for (int y = threadIdx.x / 32; y < 32; y += 8) b[(left + y) * n + top + x] = tile[x][y];  // banks
}

template <bool fixed>
__global__ void columns(const float* a, float* b, int n) {
  int near = tid() % n, far = tid() / n, at = fixed ? far * n + near : near * n + far;
  b[at] = 2 * a[at];  // columns
}

template <bool fixed>
__global__ void library(const float* a, float* b) {
  float x = a[tid()];
  for (int k = 0; k < 8; ++k) x = fixed ? expf(-x) + sinf(x) : exp(-1.0 * x) + sin(1.0 * x);  // library
  b[tid()] = x;
}

// Its stride is in memory, so neither arguments nor origin tell its launches apart.
__global__ void data(const float* a, float* b, const int* stride) { b[tid()] = a[tid() * *stride]; }  // data

__global__ void set(int* stride, int value) { *stride = value; }

struct Job {
  float *a, *b;
  int* stride;
  int blocks, side, multiprocessors;
};

template <bool fixed>
bool launch(const std::string& name, const Job& job, int round) {
  auto [a, b, stride, blocks, side, multiprocessors] = job;
  int waves = multiprocessors + !fixed;
  if (name == "bins") {
    bins<fixed><<<blocks / 64, 256>>>(reinterpret_cast<unsigned*>(b));
  } else if (name == "split") {
    split<fixed><<<blocks / 4, 256>>>(a, b);
  } else if (name == "spills") {
    spills<fixed><<<blocks / 16, 256>>>(a, b, 32);
  } else if (name == "wave") {
    wave<<<waves, 1024>>>(a, b, blocks / 4 * multiprocessors / waves);
  } else if (name == "tiny") {
    tiny<<<fixed ? blocks / 16 : 2 * blocks, fixed ? 256 : 8>>>(a, b);
  } else if (name == "banks") {
    banks<fixed><<<side * side / 1024, 256>>>(a, b, side);
  } else if (name == "columns") {
    columns<fixed><<<side * side / 256, 256>>>(a, b, side);
  } else if (name == "library") {
    library<fixed><<<blocks / 4, 256>>>(a, b);
  } else if (name == "data") {
    set<<<1, 1>>>(stride, fixed || round % 3 ? 1 : 16);
    data<<<blocks, 256>>>(a, b, stride);
  } else {
    return false;
  }
  return true;
}

int main(int argc, char** argv) {
  bool fixed = false, small = false;
  for (int i = 2; i < argc; ++i) fixed |= !strcmp(argv[i], "fixed"), small |= !strcmp(argv[i], "small");
  const int rounds = small ? 60 : 200;
  Job job = {.blocks = small ? 64 : 65536, .side = small ? 128 : 4096};
  size_t bytes = size_t(job.blocks) * 256 * 16 * sizeof(float);
  cudaDeviceGetAttribute(&job.multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  cudaMalloc(&job.a, bytes), cudaMalloc(&job.b, bytes), cudaMalloc(&job.stride, sizeof(int));
  cudaMemset(job.a, 0, bytes);
  cudaEvent_t start, end;
  cudaEventCreate(&start), cudaEventCreate(&end);
  for (int round = -1; round < rounds; ++round) {
    if (round == 0) cudaEventRecord(start);
    if (argc < 2 || !(fixed ? launch<true> : launch<false>)(argv[1], job, round))
      return fputs("cases: bins split spills wave tiny banks columns library data\n", stderr), 2;
  }
  float ms;
  cudaEventRecord(end), cudaEventSynchronize(end), cudaEventElapsedTime(&ms, start, end);
  printf("%s %.4f ms per launch, %d launches\n", argv[1], ms / rounds, rounds + 1);
  return cudaGetLastError();
}

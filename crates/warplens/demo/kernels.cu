// Four kernels on a square matrix. Three have a flaw that warplens finds; the last has none.
constexpr int kTile = 32;

extern "C" {
// Reads rows but writes columns, so each lane of a warp writes to a sector of its own.
__global__ void transpose_naive(const float* in, float* out, int side) {
  int x = blockIdx.x * kTile + threadIdx.x, y = blockIdx.y * kTile + threadIdx.y;
  out[x * side + y] = in[y * side + x];
}

// Turns each tile in shared memory, where a whole column lies in one bank.
__global__ void transpose_tiled(const float* in, float* out, int side) {
  __shared__ float tile[kTile][kTile];
  int tx = threadIdx.x, ty = threadIdx.y, left = blockIdx.x * kTile, top = blockIdx.y * kTile;
  tile[ty][tx] = in[(top + ty) * side + left + tx];
  __syncthreads();
  out[(left + ty) * side + top + tx] = tile[tx][ty];
}

// Neighbouring lanes need very different numbers of steps, and a warp waits for its slowest.
__global__ void collatz(const float* in, float* out, int side) {
  int i = (blockIdx.y * kTile + threadIdx.y) * side + blockIdx.x * kTile + threadIdx.x, steps = 0;
  for (unsigned n = in[i] + 1; n != 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2;
  out[i] = steps;
}

// One more column spreads each column over all banks.
__global__ void transpose_padded(const float* in, float* out, int side) {
  __shared__ float tile[kTile][kTile + 1];
  int tx = threadIdx.x, ty = threadIdx.y, left = blockIdx.x * kTile, top = blockIdx.y * kTile;
  tile[ty][tx] = in[(top + ty) * side + left + tx];
  __syncthreads();
  out[(left + ty) * side + top + tx] = tile[tx][ty];
}
}

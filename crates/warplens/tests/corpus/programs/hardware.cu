// Syntax that ordinary kernels lack: tensor cores, asynchronous and bulk copies, textures, tables.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include <cassert>
#include <cuda/barrier>

__global__ void tensor_cores(const half* a, float* out) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  load_matrix_sync(left, a, 16);
  load_matrix_sync(right, a + 256, 16);
  mma_sync(sum, left, right, sum);
  store_matrix_sync(out, sum, 16, mem_row_major);
}

__global__ void copies(const float4* in, float4* out, const void* tensor, int size) {
  __shared__ alignas(128) float4 tile[128];
  __shared__ alignas(8) unsigned long long arrived;
  __pipeline_memcpy_async(tile + threadIdx.x, in + threadIdx.x, 16);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  unsigned target = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&arrived);
  asm volatile("cp.async.cg.shared.global [%0 + 2 * 8], [%1], 16, %2;" ::"r"(target), "l"(in), "r"(size));
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %2}], "
      "[%3];\n"
      "{ .reg .pred done; wait: mbarrier.try_wait.parity.shared::cta.b64 done, [%3], 0; @!done bra wait; }\n"
      "{ .reg .pred done; wait: mbarrier.try_wait.parity.shared::cta.b64 done, [%3], 1; @!done bra wait; }" ::
          "r"(target),
      "l"(tensor), "r"(size), "r"(barrier));
  out[threadIdx.x] = tile[127 - threadIdx.x];
}

__global__ void textures(cudaTextureObject_t texture, cudaSurfaceObject_t surface, __nv_bfloat162* out) {
  float4 texel = tex2D<float4>(texture, threadIdx.x, 0.5f);
  surf2Dwrite(texel.x, surface, threadIdx.x * 4, 0);
  assert(texel.y > 0);
  atomicAdd(out, __hmul2(out[1], __floats2bfloat162_rn(texel.z, texel.w)));
}

__global__ void jump_table(unsigned* out) {
  unsigned value = out[threadIdx.x];
  asm volatile(
      "{ table: .branchtargets one, two; brx.idx %1, table;\n"
      "one: vadd.u32.u32.u32 %0, %0.b0, %0.h1; two: add.u32 %0, %0, (1 << 4) - 1; }"
      : "+r"(value)
      : "r"(value & 1));
  out[threadIdx.x] = value;
}

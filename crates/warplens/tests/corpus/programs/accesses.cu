// Each way to load and store that an option of `ptxas` about caches may or may not apply to.
extern "C" __global__ void accesses(float* out, const float* __restrict__ constant, float* in,
                                    float* volatile* generic, volatile float* flag) {
  __shared__ float shared[32];
  int i = threadIdx.x;
  shared[i] = in[i] + constant[i] + __ldcs(in + 64 + i) + __ldca(in + 128 + i) + *flag;
  __syncthreads();
  float uniform;
  asm("ldu.global.f32 %0, [%1];" : "=f"(uniform) : "l"(in + 200));
  (*generic)[i] = (*generic)[i + 32] + shared[31 - i] + uniform;
  __stcs(out + i, ((float4*)in)[i].w);
  out[i + 32] = *flag = 1;
}

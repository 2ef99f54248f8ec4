// Stands in for cuBLAS and cuDNN. Each function that computes launches a kernel.
static __global__ void library_kernel() {}

static int launch() {
  library_kernel<<<1, 1>>>();
  return 0;
}

extern "C" {
#ifdef CUBLAS
int cublasSgemm_v2() { return launch(); }
int cublasGemmStridedBatchedEx_64() { return launch() + cublasSgemm_v2(); }
#else
int cudnnBackendSetAttribute() { return 0; }
int cudnnBackendGetAttribute() { return 0; }
int cudnnBackendExecute() { return launch(); }
#endif
}

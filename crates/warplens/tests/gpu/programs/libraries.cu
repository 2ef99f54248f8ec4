// Calls cuBLAS and cuBLASLt.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <initializer_list>

int main() {
  const int m = 4096, n = 2048, k = 1024;
  float *a, *b, *c, one = 1, zero = 0;
  for (float** matrix : {&a, &b, &c}) cudaMalloc(matrix, m * n * sizeof(float));
  cublasHandle_t blas;
  cublasCreate(&blas);
  for (int step = 0; step < 10; step++)
    cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, a, m, b, k, &zero, c, m);

  cublasLtMatmulDesc_t product;
  cublasLtMatrixLayout_t left, right, result;
  cublasOperation_t transpose = CUBLAS_OP_T;
  cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &transpose, sizeof transpose);
  cublasLtMatrixLayoutCreate(&left, CUDA_R_16BF, k, m, k);
  cublasLtMatrixLayoutCreate(&right, CUDA_R_16BF, k, n, k);
  cublasLtMatrixLayoutCreate(&result, CUDA_R_16BF, m, n, m);
  int status = cublasLtMatmul((cublasLtHandle_t)blas, product, &one, a, left, b, right, &zero, c, result, c,
                              result, 0, 0, 0, 0);
  return status + cudaDeviceSynchronize();
}

/* Reductions for which GCC links parts of its own runtime into the kernels. */
#include <stdio.h>

int main(void) {
  long sum = 0;
#pragma acc parallel loop gang worker vector reduction(+ : sum)
  for (int i = 0; i < 3000; ++i) sum += i;
  printf("OpenACC %ld\n", sum);

  sum = 0;
#pragma omp target teams distribute parallel for simd reduction(+ : sum) map(tofrom : sum)
  for (int i = 0; i < 3000; ++i) sum += i;
  printf("OpenMP %ld\n", sum);
}

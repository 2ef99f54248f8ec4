/* Each directive ends with a mark that the tests know its line by. */
#include <openacc.h>
#include <stdio.h>
#include <stdlib.h>

#define N 10000
static double table[N];
static int resident[N];
#pragma acc declare create(resident)

struct mesh {
  int count;
  float* points;
};

static __attribute__((noinline)) void work(float* heap, float* other, struct mesh* mesh, int n) {
  int local[64] = {0};
#pragma acc parallel loop /* implicit */
  for (int i = 0; i < N; ++i) table[i] = resident[i] = i;

#pragma acc data copy(table) copyin(heap[0 : n], other[10 : 20]) create(local) /* outer */
  {
#pragma acc data copy(table, heap[0 : n]) /* inner */
    {
#pragma acc parallel loop present(heap[0 : n]) /* present */
      for (int i = 0; i < 64; ++i) table[i] += local[i] = heap[i];
    }
#pragma acc update self(table[100 : 50]) device(heap[4 : 8]) /* update */
  }

#pragma acc enter data copyin(heap[0 : n])                                    /* first enter */
#pragma acc enter data copyin(heap[0 : n])                                    /* second enter */
#pragma acc parallel loop present(heap[0 : n]) copyout(other[0 : n]) async(3) /* async */
  for (int i = 0; i < N; ++i) other[i] = heap[i] + 1;
#pragma acc wait(1, 2, 3, 4, 5, 6, 7, 8, 9) /* wait */
#pragma acc exit data copyout(heap[0 : n])  /* first exit */
#pragma acc exit data copyout(heap[0 : n])  /* second exit */

  acc_copyin(other, 400); /* routine in */
  acc_copyin(other, 400);
  acc_copyout_finalize(other, 400);                              /* routine out */
#pragma acc enter data copyin(mesh->points[0 : 25], mesh[0 : 1]) /* member */
#pragma acc parallel loop if (n < 0)                             /* on the host */
  for (int i = 0; i < N; ++i) table[i] += 1;
}

int main(void) {
  float *heap = (float*)calloc(N, 4), *other = (float*)calloc(N, 4);
  struct mesh mesh = {25, (float*)calloc(25, 4)};
  work(heap, other, &mesh, N);
  printf("%.0f %.0f\n", table[N - 1], other[5]);
}

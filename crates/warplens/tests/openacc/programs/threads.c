/* Threads with their own data and queues. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define N 10000

static void* work(void* number) {
  int queue = (long)number, *counts = calloc(N, sizeof *counts);
#pragma acc data copy(counts[0 : N])
  {
    for (int round = 0; round < 5; ++round) {
#pragma acc parallel loop async(queue)
      for (int i = 0; i < N; ++i) counts[i] += queue;
    }
#pragma acc wait(queue)
  }
  return (void*)(long)counts[7];
}

int main(void) {
  pthread_t threads[6];
  long total = 0;
  for (long i = 0; i < 6; ++i) pthread_create(&threads[i], NULL, work, (void*)(i + 1));
  for (int i = 0; i < 6; ++i) {
    void* result;
    pthread_join(threads[i], &result);
    total += (long)result;
  }
  printf("%ld\n", total);
}

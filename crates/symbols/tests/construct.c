// Prints what the agent would record of one compute construct, in place of running it.
#include <stddef.h>
#include <stdio.h>

double table[100];

__attribute__((noipa)) void GOACC_parallel_keyed(int flags, void (*body)(void*), size_t count,
                                                 void** addresses, size_t* sizes, unsigned short* kinds,
                                                 ...) {
  printf("%zu %zu %zu", (size_t)__builtin_return_address(0), (size_t)body, (size_t)&table[7]);
  for (size_t slot = 0; slot < count; slot++) printf(" %d", kinds[slot]);
}

static inline __attribute__((always_inline)) void scale(double* input, int count) {
  double weights[100] = {1};
#pragma acc parallel loop copy(input[0 : count])
  for (int i = 0; i < count; i++) input[i] *= weights[i];
}

int main(int count, char** arguments) {
  scale(table, count);
  return 0;
}

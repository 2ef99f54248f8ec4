// Calls the driver three times: from a constructor, directly, and through a pointer in its data.
// It is built as a program and as a library.
#include <stdio.h>

int cuCtxSetLimit(int, unsigned long);

static int (*const volatile pointer)(int, unsigned long) = cuCtxSetLimit;
static int total;

__attribute__((constructor)) static void early(void) { total += cuCtxSetLimit(1, 0); }

int main(void) {
  total += cuCtxSetLimit(2, 0);
  total += pointer(2, 2);
  printf("total %d, same address %d\n", total, pointer == cuCtxSetLimit);
  return 0;
}

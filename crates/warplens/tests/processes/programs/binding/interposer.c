// Another tool that wraps a function of the driver.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int cuCtxSetLimit(int limit, unsigned long value) {
  puts("the other tool saw a call");
  return ((int (*)(int, unsigned long))dlsym(RTLD_NEXT, "cuCtxSetLimit"))(limit, value);
}

// Uses CUDA and CUPTI only if they are there, as portable programs do.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

extern int cuInit(unsigned) __attribute__((weak));
extern int cuptiSubscribe(void*, void*, void*) __attribute__((weak));

int main(void) {
  puts(cuInit || dlsym(RTLD_DEFAULT, "cuLaunchKernel") ? "has CUDA" : "no CUDA");
  puts(cuptiSubscribe || dlsym(RTLD_DEFAULT, "cuptiActivityRegisterCallbacks") ? "has CUPTI" : "no CUPTI");
  return 0;
}

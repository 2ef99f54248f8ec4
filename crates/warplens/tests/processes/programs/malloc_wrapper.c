// A preloaded `calloc` that looks up the real one on its first call, as heap profilers do, beside a
// `dlvsym` that allocates, as it did before glibc 2.34.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

void* calloc(size_t count, size_t size) {
  static void* (*real)(size_t, size_t);
  if (!real) real = dlsym(RTLD_NEXT, "calloc");
  return real(count, size);
}

void* dlvsym(void* handle, const char* name, const char* version) {
  void* volatile error_state = calloc(1, 32);
  free(error_state);
  (void)version;
  return dlsym(handle, name);
}

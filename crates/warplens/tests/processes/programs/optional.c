// Uses MPI if it is there, and it is not. Then runs the `main` of a library, which may bring MPI
// along in a scope of its own, as mpi4py does. usage: optional [LIBRARY now|lazy]
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

extern int MPI_Init(int*, char***) __attribute__((weak));
extern int MPI_Barrier(void*) __attribute__((weak));

int main(int count, char** arguments) {
  int status = 0;
  if (count > 2) {
    void* library = dlopen(arguments[1], RTLD_LOCAL | (strcmp(arguments[2], "now") ? RTLD_LAZY : RTLD_NOW));
    status = ((int (*)(int, char**))dlsym(library, "main"))(1, arguments);
  } else if (MPI_Init || MPI_Barrier || dlsym(RTLD_DEFAULT, "MPI_Init") || dlsym(RTLD_DEFAULT, "PMPI_Send")) {
    puts("found MPI");
  }
  return status;
}

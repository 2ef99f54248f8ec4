// A PMPI tool that counts reductions.
#include <mpi.h>
#include <stdio.h>

static int reductions;

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  reductions++;
  return PMPI_Allreduce(in, out, count, type, op, comm);
}

int MPI_Finalize(void) {
  printf("tool saw %d\n", reductions);
  return PMPI_Finalize();
}

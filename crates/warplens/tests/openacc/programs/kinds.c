/* One of each kind of range. With an argument it starts the device itself. It exits inside its last region.
 */
#include <openacc.h>
#include <stdlib.h>

static int data[20000];

int main(int argc, char** argv) {
  if (argc > 1) acc_init(acc_device_default);
#pragma acc data copy(data) /* region */
  {
#pragma acc kernels num_gangs(2) num_workers(1) vector_length(32) async(4) /* kernels */
    for (int i = 0; i < 20000; ++i) data[i] = i;
#pragma acc wait                     /* wait */
#pragma acc update self(data[0 : 5]) /* update */
  }
#pragma acc parallel loop copyout(data) num_gangs(3) wait(4) /* parallel */
  for (int i = 0; i < 20000; ++i) data[i] = 1;
#pragma acc enter data create(data) /* unpaired */
#pragma acc data present(data)      /* last */
  exit(0);
}

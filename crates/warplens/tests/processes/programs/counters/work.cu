// Gives the stand-in for CUPTI a cubin with line information.
extern "C" __global__ void work() {}  // work

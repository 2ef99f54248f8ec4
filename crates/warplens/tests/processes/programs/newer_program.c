// usage: newer_program USE. Launches a kernel before and after it uses `newer_driver.c` in some way.
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

double cuLaunchSomehow(double, long, long, long, long, long, long, long);

#define KERNEL(name)                                                       \
  ".entry " name                                                           \
  "(.param .u64 out) { .reg .b64 %out; .reg .b32 %r;"                      \
  "ld.param.u64 %out, [out]; ld.global.u32 %r, [%out]; add.u32 %r, %r, 1;" \
  "st.global.u32 [%out], %r; ret; }"

static const char PTX[] = ".version 8.0\n.target sm_90\n.address_size 64\n" KERNEL("before") KERNEL("after");

// Only newer devices have the instruction, so it is never reached.
static const char STEALING[] =
    ".version 8.0\n.target sm_90\n.address_size 64\n.entry stealing() { .reg .pred %p; .reg .b32 %r;"
    "mov.u32 %r, %tid.x; setp.gt.u32 %p, %r, 0;"
    "@%p clusterlaunchcontrol.try_cancel.async.mbarrier::complete_tx::bytes.b128 [%r], [%r]; ret; }";

static void nothing(void* unused) { (void)unused; }

int main(int count, char** arguments) {
#define IS(use) (strcmp(arguments[count - 1], use) == 0)
  CUcontext context;
  CUmodule module;
  CUfunction before, after;
  CUstream stream;
  CUdeviceptr total;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuModuleLoadData(&module, PTX);
  cuModuleGetFunction(&before, module, "before");
  cuModuleGetFunction(&after, module, "after");
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  cuMemAlloc(&total, 4);
  cuMemsetD32(total, 0, 1);
  void* parameters[] = {&total};
  cuLaunchKernel(before, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL);

  __typeof__(cuLaunchSomehow)* unknown = NULL;
  CUresult (*copy)(void);
  if (IS("dlsym")) unknown = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuLaunchSomehow");
  if (IS("lookup") || IS("lookup_only")) cuGetProcAddress("cuLaunchSomehow", (void**)&unknown, 0, 0, 0);
  if (unknown && !IS("lookup_only")) printf("%g\n", unknown(0.5, 1, 2, 3, 4, 5, 6, 7));
  if (IS("link")) printf("%g\n", cuLaunchSomehow(0.5, 1, 2, 3, 4, 5, 6, 7));
  if (IS("copy")) cuGetProcAddress("cuMemcpySomehow", (void**)&copy, 0, 0, 0), copy();
  if (IS("foreign_memory")) {
    CUdeviceptr address;
    cuIpcOpenMemHandle(&address, (CUipcMemHandle){.reserved[CU_IPC_HANDLE_SIZE - 1] = 41}, 1);
    cuMemcpyHtoD(total, &address, 4);
  }
  if (IS("stealing")) {
    CUfunction stealing;
    cuModuleLoadData(&module, STEALING);
    cuModuleGetFunction(&stealing, module, "stealing");
    cuLaunchKernel(stealing, 8192, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
  }
  if (IS("host_function")) cuLaunchHostFunc_v2(stream, nothing, NULL, 0);
  if (IS("recapture")) cuStreamBeginRecaptureToGraph(stream, CU_STREAM_CAPTURE_MODE_GLOBAL, 0, 0, 0);

  if (IS("shared_mode") || IS("no_mode")) {
    CUlaunchAttribute mode = {.id = CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE};
    mode.value.sharedMemoryMode = CU_SHARED_MEMORY_MODE_ALLOW_NON_PORTABLE;
    CUlaunchConfig launch = {1, 1, 1, 1, 1, 1, 64 << 10, stream, &mode, IS("shared_mode")};
    printf("launch %d\n", cuLaunchKernelEx(&launch, after, parameters, NULL));
  } else {
    cuLaunchKernel(after, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL);
  }
  if (IS("recapture")) {
    CUgraph graph;
    size_t nodes = 0;
    cuStreamEndCapture(stream, &graph);
    cuGraphGetNodes(graph, NULL, &nodes);
    printf("%zu nodes\n", nodes);
  }
  int result = 0;
  cuMemcpyWithAttributesAsync((CUdeviceptr)&result, total, 4, NULL, stream);
  cuStreamSynchronize(stream);
  printf("total %d\n", result);
}

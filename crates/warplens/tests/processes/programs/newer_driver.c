// A driver that is newer than the emulator, which it passes everything on to. `cuLaunchSomehow` and
// `cuMemcpySomehow` are newer than warplens too.
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <string.h>

// A plain call would go through the agent, which a real driver's own calls never do.
#define EMULATED(function) ((__typeof__(function)*)dlsym(RTLD_NEXT, #function))

CUresult cuStreamBeginRecaptureToGraph(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                                       CUgraphRecaptureCallback callback, void* data) {
  (void)graph, (void)callback, (void)data;
  return EMULATED(cuStreamBeginCapture_v2)(stream, mode);
}

CUresult cuLaunchHostFunc_v2(CUstream stream, CUhostFn function, void* data, unsigned mode) {
  (void)mode;
  return EMULATED(cuLaunchHostFunc)(stream, function, data);
}

CUresult cuMemcpyWithAttributesAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                                     CUmemcpyAttributes* attributes, CUstream stream) {
  (void)attributes;
  return EMULATED(cuMemcpyAsync)(to, from, bytes, stream);
}

// Any shared-memory mode lifts the function's limit for this one launch.
CUresult cuLaunchKernelEx(const CUlaunchConfig* launch, CUfunction function, void** parameters,
                          void** extra) {
  const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  int usual;
  cuFuncGetAttribute(&usual, limit, function);
  cuFuncSetAttribute(function, limit, launch->sharedMemBytes);
  CUresult result = cuLaunchKernel(function, launch->gridDimX, 1, 1, launch->blockDimX, 1, 1,
                                   launch->sharedMemBytes, launch->hStream, parameters, extra);
  cuFuncSetAttribute(function, limit, usual);
  return result;
}

// It gives its arguments back, to show that they all arrive.
double cuLaunchSomehow(double scale, long a, long b, long c, long d, long e, long f, long g) {
  return scale * (a + b + c + d + e + f + g);
}

// It gives back the end of a structure that is passed by value.
CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  *address = handle.reserved[CU_IPC_HANDLE_SIZE - 1] + flags;
  return CUDA_SUCCESS;
}

CUresult cuMemcpySomehow(void) { return CUDA_SUCCESS; }

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* status) {
  (void)version, (void)flags, (void)status;
  *function = strcmp(name, "cuLaunchSomehow") ? (void*)cuMemcpySomehow : (void*)cuLaunchSomehow;
  return CUDA_SUCCESS;
}

// Every way that the driver API loads a kernel. Built with -DKERNEL it is that kernel.
// usage: loads PTX CUBIN FATBIN
#ifdef KERNEL
__device__ int offset = 5;
extern "C" __global__ void fill(char tag, int* out, short step) {
  out[threadIdx.x] = tag + offset + threadIdx.x * step;
}
#else
#include <cuda.h>

#include <fstream>
#include <sstream>

#include "check.h"

static CUdeviceptr out;

static std::string contents(const char* path) {
  std::stringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// Launches twice: with a pointer to each parameter, and with all in one buffer.
static void run(const char* way, CUfunction function) {
  struct {
    char tag;
    CUdeviceptr out;
    short step;
  } packed = {way[0], out, 3};
  void* pointers[] = {&packed.tag, &packed.out, &packed.step};
  CHECK(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, pointers, nullptr));
  size_t size = 18;
  packed.out += 128;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  CHECK(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, extra));
  int host[64];
  CHECK(cuMemcpyDtoH(host, out, sizeof host));
  printf("%-20s %d %d\n", way, host[31], host[63]);
}

static void run(const char* way, CUmodule module) {
  CUfunction function;
  CHECK(cuModuleGetFunction(&function, module, "fill"));
  run(way, function);
  CHECK(cuModuleUnload(module));
}

int main(int, char** paths) {
  CUcontext context;
  CUmodule module;
  CHECK(cuInit(0));
  CHECK(cuCtxCreate(&context, nullptr, 0, 0));
  CHECK(cuMemAlloc(&out, 256));
  for (int k = 1; k <= 3; ++k) {
    CHECK(cuModuleLoad(&module, paths[k]));
    run("file", module);
    CHECK(cuModuleLoadData(&module, contents(paths[k]).c_str()));
    run("data", module);
  }
  CHECK(cuModuleLoadDataEx(&module, contents(paths[1]).c_str(), 0, nullptr, nullptr));
  run("options", module);
  CHECK(cuModuleLoadFatBinary(&module, contents(paths[3]).c_str()));
  run("binary", module);

  for (bool from_file : {false, true}) {
    CUlinkState link;
    std::string ptx = contents(paths[1]);
    void* cubin;
    CHECK(cuLinkCreate(0, nullptr, nullptr, &link));
    CHECK(from_file ? cuLinkAddFile(link, CU_JIT_INPUT_PTX, paths[1], 0, nullptr, nullptr)
                    : cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "ptx", 0, nullptr,
                                    nullptr));
    CHECK(cuLinkComplete(link, &cubin, nullptr));
    CHECK(cuModuleLoadData(&module, cubin));
    CHECK(cuLinkDestroy(link));
    run("link", module);
  }

  CUlibrary library;
  CUkernel kernel;
  CUfunction function;
  CHECK(cuLibraryLoadData(&library, contents(paths[3]).c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  CHECK(cuLibraryGetKernel(&kernel, library, "fill"));
  run("kernel", (CUfunction)kernel);
  CHECK(cuKernelGetFunction(&function, kernel));
  run("its function", function);
  CHECK(cuLibraryUnload(library));

  CHECK(cuLibraryLoadFromFile(&library, paths[1], nullptr, nullptr, 0, nullptr, nullptr, 0));
  CHECK(cuLibraryEnumerateKernels(&kernel, 1, library));
  run("listed kernel", (CUfunction)kernel);
  CHECK(cuLibraryGetModule(&module, library));
  CHECK(cuModuleEnumerateFunctions(&function, 1, module));
  CHECK(cuFuncLoad(function));
  run("listed function", function);
  CHECK(cuCtxDestroy(context));
}
#endif

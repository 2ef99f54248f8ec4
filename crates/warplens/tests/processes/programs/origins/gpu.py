"""Just enough of CUDA's driver to launch a kernel, on a GPU or on the emulator."""

import ctypes

PTX = b".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry work() { ret; }"
driver = ctypes.CDLL("libcuda.so.1")
context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
assert driver.cuInit(0) == 0
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
driver.cuModuleLoadData(ctypes.byref(module), PTX)
driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"work")


def launch(blocks=1):
    driver.cuCtxSetCurrent(context)
    assert (
        driver.cuLaunchKernel(kernel, blocks, 1, 1, 1, 1, 1, 0, None, None, None) == 0
    )

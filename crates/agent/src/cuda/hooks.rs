//! The driver functions that the agent wraps, and what it does in each.

use super::{capture, context, graph, launch, load, start, transfer};
use crate::interpose::{Call, hooks};
use crate::motion::{copy, memory, sharing, wait};
use crate::openacc;
use crate::window::Holder;

fn only_time(_: &Call) {}

hooks! {
    Quiet start::get_proc_address => cuGetProcAddress cuGetProcAddress_v2;
    Timed start::initialise => cuInit;
    Quiet |call| call.session.window.hold(Holder::Api) => cuProfilerStart;
    Quiet |call| call.session.window.release(Holder::Api) => cuProfilerStop;

    Timed context::create => cuCtxCreate_v2 cuCtxCreate_v3 cuCtxCreate_v4;
    Timed context::create_green => cuGreenCtxCreate;
    Timed context::retain_primary => cuDevicePrimaryCtxRetain;
    Timed context::release_primary => cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2;
    Timed context::reset_primary => cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2;
    Timed context::destroy => cuCtxDestroy cuCtxDestroy_v2;

    Timed load::from_file => cuModuleLoad;
    Timed load::from_memory => cuModuleLoadData cuModuleLoadFatBinary;
    Timed load::module_with_options => cuModuleLoadDataEx;
    Timed load::library_from_memory => cuLibraryLoadData;
    Timed load::library_from_file => cuLibraryLoadFromFile;
    Timed load::unload => cuModuleUnload cuLibraryUnload;
    Quiet load::link_create => cuLinkCreate cuLinkCreate_v2;
    Timed load::link_add_data => cuLinkAddData cuLinkAddData_v2;
    Timed load::link_add_file => cuLinkAddFile cuLinkAddFile_v2;
    Timed load::link_complete => cuLinkComplete;
    Quiet load::link_destroy => cuLinkDestroy;
    Timed load::library_module => cuLibraryGetModule;
    Timed load::module_function => cuModuleGetFunction;
    Quiet load::library_kernel => cuLibraryGetKernel;
    Timed load::kernel_function => cuKernelGetFunction;
    Quiet load::module_functions => cuModuleEnumerateFunctions;
    Quiet load::library_kernels => cuLibraryEnumerateKernels;

    Launch |call| openacc::launch(call, launch::plain) => cuLaunchKernel cuLaunchKernel_ptsz;
    Launch launch::cooperative => cuLaunchCooperativeKernel cuLaunchCooperativeKernel_ptsz;
    Launch launch::configured => cuLaunchKernelEx cuLaunchKernelEx_ptsz;
    Device launch::opaque =>
        cuLaunchCooperativeKernelMultiDevice cuLaunch cuLaunchGrid cuLaunchGridAsync;
    Timed |call| wait::host_function(call, context::may_block) =>
        cuLaunchHostFunc cuLaunchHostFunc_ptsz cuLaunchHostFunc_v2 cuLaunchHostFunc_v2_ptsz
        cuStreamAddCallback cuStreamAddCallback_ptsz;
    Timed context::may_block =>
        cuStreamWaitValue32 cuStreamWaitValue32_ptsz cuStreamWaitValue32_v2 cuStreamWaitValue32_v2_ptsz
        cuStreamWaitValue64 cuStreamWaitValue64_ptsz cuStreamWaitValue64_v2 cuStreamWaitValue64_v2_ptsz
        cuStreamBatchMemOp cuStreamBatchMemOp_ptsz cuStreamBatchMemOp_v2 cuStreamBatchMemOp_v2_ptsz
        cuWaitExternalSemaphoresAsync cuWaitExternalSemaphoresAsync_ptsz;
    Timed |call| wait::record_event(call, launch::record_event) =>
        cuEventRecord cuEventRecord_ptsz cuEventRecordWithFlags cuEventRecordWithFlags_ptsz;
    Timed capture::begin =>
        cuStreamBeginCapture cuStreamBeginCapture_ptsz cuStreamBeginCapture_v2 cuStreamBeginCapture_v2_ptsz
        cuStreamBeginCaptureToGraph cuStreamBeginCaptureToGraph_ptsz
        cuStreamBeginRecaptureToGraph cuStreamBeginRecaptureToGraph_ptsz
        cuStreamBeginCaptureToCig cuStreamBeginCaptureToCig_ptsz;
    Timed capture::end =>
        cuStreamEndCapture cuStreamEndCapture_ptsz cuStreamEndCaptureToCig cuStreamEndCaptureToCig_ptsz;

    Device graph::launch => cuGraphLaunch cuGraphLaunch_ptsz;
    Timed graph::instantiate_plain => cuGraphInstantiate cuGraphInstantiate_v2;
    Timed graph::instantiate_with_flags => cuGraphInstantiateWithFlags;
    Timed graph::instantiate_with_parameters =>
        cuGraphInstantiateWithParams cuGraphInstantiateWithParams_ptsz;
    Timed graph::destroy => cuGraphExecDestroy;
    Timed graph::update => cuGraphExecUpdate cuGraphExecUpdate_v2;
    Quiet graph::set_kernel => cuGraphExecKernelNodeSetParams_v2;
    Quiet graph::switch => cuGraphNodeSetEnabled;
    Quiet graph::set_other =>
        cuGraphExecKernelNodeSetParams cuGraphExecNodeSetParams cuGraphExecMemcpyNodeSetParams
        cuGraphExecMemsetNodeSetParams cuGraphExecHostNodeSetParams cuGraphExecChildGraphNodeSetParams
        cuGraphExecEventRecordNodeSetEvent cuGraphExecEventWaitNodeSetEvent
        cuGraphExecBatchMemOpNodeSetParams cuGraphExecExternalSemaphoresSignalNodeSetParams
        cuGraphExecExternalSemaphoresWaitNodeSetParams;

    Device |call| copy::unified(call, transfer::unified) =>
        cuMemcpy cuMemcpy_ptds cuMemcpyAsync cuMemcpyAsync_ptsz;
    Device |call| copy::unhashed(call, transfer::with_attributes) =>
        cuMemcpyWithAttributesAsync cuMemcpyWithAttributesAsync_ptsz;
    Device transfer::peer => cuMemcpyPeer cuMemcpyPeer_ptds cuMemcpyPeerAsync cuMemcpyPeerAsync_ptsz;
    Device |call| copy::upload(call, transfer::to_device::<2>) =>
        cuMemcpyHtoD_v2 cuMemcpyHtoD_v2_ptds cuMemcpyHtoDAsync_v2 cuMemcpyHtoDAsync_v2_ptsz;
    Device transfer::to_device::<3> =>
        cuMemcpyHtoA_v2 cuMemcpyHtoA_v2_ptds cuMemcpyHtoAAsync_v2 cuMemcpyHtoAAsync_v2_ptsz;
    Device |call| copy::download(call, transfer::to_host::<2>) =>
        cuMemcpyDtoH_v2 cuMemcpyDtoH_v2_ptds cuMemcpyDtoHAsync_v2 cuMemcpyDtoHAsync_v2_ptsz;
    Device transfer::to_host::<3> =>
        cuMemcpyAtoH_v2 cuMemcpyAtoH_v2_ptds cuMemcpyAtoHAsync_v2 cuMemcpyAtoHAsync_v2_ptsz;
    Device transfer::on_device::<2> =>
        cuMemcpyDtoD_v2 cuMemcpyDtoD_v2_ptds cuMemcpyDtoDAsync_v2 cuMemcpyDtoDAsync_v2_ptsz;
    Device transfer::on_device::<3> => cuMemcpyDtoA_v2 cuMemcpyDtoA_v2_ptds cuMemcpyAtoD_v2 cuMemcpyAtoD_v2_ptds;
    Device transfer::on_device::<4> => cuMemcpyAtoA_v2 cuMemcpyAtoA_v2_ptds;
    Device transfer::rectangle =>
        cuMemcpy2D_v2 cuMemcpy2D_v2_ptds cuMemcpy2DAsync_v2 cuMemcpy2DAsync_v2_ptsz
        cuMemcpy2DUnaligned_v2 cuMemcpy2DUnaligned_v2_ptds;
    Device transfer::cuboid =>
        cuMemcpy3D_v2 cuMemcpy3D_v2_ptds cuMemcpy3DAsync_v2 cuMemcpy3DAsync_v2_ptsz
        cuMemcpy3DPeer cuMemcpy3DPeer_ptds cuMemcpy3DPeerAsync cuMemcpy3DPeerAsync_ptsz;
    Device |call| copy::unhashed(call, transfer::batch) =>
        cuMemcpyBatchAsync cuMemcpyBatchAsync_ptsz cuMemcpyBatchAsync_v2 cuMemcpyBatchAsync_v2_ptsz
        cuMemcpy3DBatchAsync cuMemcpy3DBatchAsync_ptsz cuMemcpy3DBatchAsync_v2 cuMemcpy3DBatchAsync_v2_ptsz
        cuMemcpy3DWithAttributesAsync cuMemcpy3DWithAttributesAsync_ptsz
        cuFabricCpyBatchAsync cuFabricCpyBatchAsync_ptsz
        cuMemBatchDecompressAsync cuMemBatchDecompressAsync_ptsz;
    Device |call| memory::fill::<1>(call, transfer::fill::<1>) =>
        cuMemsetD8_v2 cuMemsetD8_v2_ptds cuMemsetD8Async cuMemsetD8Async_ptsz;
    Device |call| memory::fill::<2>(call, transfer::fill::<2>) =>
        cuMemsetD16_v2 cuMemsetD16_v2_ptds cuMemsetD16Async cuMemsetD16Async_ptsz;
    Device |call| memory::fill::<4>(call, transfer::fill::<4>) =>
        cuMemsetD32_v2 cuMemsetD32_v2_ptds cuMemsetD32Async cuMemsetD32Async_ptsz;
    Device transfer::fill_rectangle::<1> =>
        cuMemsetD2D8_v2 cuMemsetD2D8_v2_ptds cuMemsetD2D8Async cuMemsetD2D8Async_ptsz;
    Device transfer::fill_rectangle::<2> =>
        cuMemsetD2D16_v2 cuMemsetD2D16_v2_ptds cuMemsetD2D16Async cuMemsetD2D16Async_ptsz;
    Device transfer::fill_rectangle::<4> =>
        cuMemsetD2D32_v2 cuMemsetD2D32_v2_ptds cuMemsetD2D32Async cuMemsetD2D32Async_ptsz;

    Timed wait::for_context => cuCtxSynchronize;
    Timed wait::for_given_context => cuCtxSynchronize_v2;
    Timed wait::for_stream => cuStreamSynchronize cuStreamSynchronize_ptsz;
    Quiet wait::for_stream => cuStreamQuery cuStreamQuery_ptsz;
    Timed wait::for_event => cuEventSynchronize;
    Quiet wait::for_event => cuEventQuery;
    Timed memory::allocate => cuMemAlloc_v2 cuMemAllocHost_v2 cuMemHostAlloc;
    Timed memory::allocate_pitched => cuMemAllocPitch_v2;
    Timed memory::allocate_managed => cuMemAllocManaged;
    Quiet memory::uses_managed => cuLibraryGetManaged;
    Timed memory::free => cuMemFree_v2 cuMemFreeHost cuMemFreeAsync cuMemFreeAsync_ptsz;
    // A signal may tell another reader that memory is ready.
    Timed sharing::share =>
        cuIpcGetMemHandle cuMemGetHandleForAddressRange
        cuMemExportToShareableHandle cuMemImportFromShareableHandle cuMemPoolExportPointer
        cuMemPoolImportPointer cuImportExternalMemory cuPointerSetAttribute
        cuGraphicsMapResources cuGraphicsMapResources_ptsz
        cuSignalExternalSemaphoresAsync cuSignalExternalSemaphoresAsync_ptsz
        cuStreamWriteValue32 cuStreamWriteValue32_ptsz cuStreamWriteValue32_v2 cuStreamWriteValue32_v2_ptsz
        cuStreamWriteValue64 cuStreamWriteValue64_ptsz cuStreamWriteValue64_v2 cuStreamWriteValue64_v2_ptsz;

    Timed only_time =>
        cuCtxSetLimit
        cuCtxEnablePeerAccess cuFuncLoad
        cuStreamCreate cuStreamCreateWithPriority cuStreamDestroy_v2
        cuStreamWaitEvent cuStreamWaitEvent_ptsz cuCtxWaitEvent cuGreenCtxWaitEvent
        cuEventCreate cuEventDestroy_v2
        cuMemGetInfo_v2
        cuMemAllocAsync cuMemAllocAsync_ptsz cuMemAllocFromPoolAsync cuMemAllocFromPoolAsync_ptsz
        cuMemCreate cuMemRelease cuMemMap cuMemUnmap cuMemSetAccess
        cuMemHostRegister_v2 cuMemHostUnregister
        cuMemPrefetchAsync cuMemPrefetchAsync_ptsz cuMemPrefetchAsync_v2 cuMemPrefetchAsync_v2_ptsz
        cuMemPrefetchBatchAsync cuMemPrefetchBatchAsync_ptsz cuMemDiscardBatchAsync cuMemDiscardBatchAsync_ptsz
        cuMemDiscardAndPrefetchBatchAsync cuMemDiscardAndPrefetchBatchAsync_ptsz
        cuArrayCreate_v2 cuArray3DCreate_v2 cuArrayDestroy
        cuGraphUpload cuGraphUpload_ptsz;
}

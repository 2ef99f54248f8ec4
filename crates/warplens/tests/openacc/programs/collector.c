/* An NVTX tool, on NVIDIA's headers, that prints pushes and pops. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

static __thread int depth;

static int push(const nvtxEventAttributes_t* range) {
  if (range->size != NVTX_EVENT_ATTRIB_STRUCT_SIZE || range->colorType != NVTX_COLOR_ARGB ||
      range->messageType != NVTX_MESSAGE_TYPE_ASCII)
    printf("malformed\n");
  printf("push %d %08x %s\n", depth, range->color, range->message.ascii);
  return depth++;
}

static int pop(void) {
  printf("pop %d\n", --depth);
  return depth;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  const NvtxExportTableCallbacks* callbacks = export_table(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable table;
  unsigned size;
  if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size)) return 0;
  if (size < NVTX_CBID_CORE_SIZE) return 0;
  *table[NVTX_CBID_CORE_RangePushEx] = (NvtxFunctionPointer)push;
  *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
  return 1;
}

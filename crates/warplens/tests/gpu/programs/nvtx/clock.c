/* Marks in quick succession, each with the time just before it as its payload. */
#include <nvtx3/nvToolsExt.h>
#include <time.h>

int main(void) {
  nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                 .payloadType = NVTX_PAYLOAD_TYPE_INT64};
  for (int i = 0; i < 50000; ++i) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    event.payload.llValue = now.tv_sec * 1000000000ll + now.tv_nsec;
    nvtxMarkEx(&event);
  }
}

/* What programs get away with while no tool is attached. */
#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static void* abandon(void* unused) {
  nvtxRangePushA("abandoned");
  return unused;
}

int main(void) {
  char* page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* forbidden = page + 4096;
  mprotect(forbidden, 4096, PROT_NONE);
  errno = EDOM;

  int depth = nvtxRangePop();
  nvtxRangePushA("around");
  nvtxRangeStartA("endless");
  nvtxRangeId_t id = nvtxRangeStartA("twice");
  nvtxRangeEnd(id), nvtxRangeEnd(id), nvtxRangeEnd(0);

  nvtxRangePushA(NULL), nvtxRangePop();
  nvtxMarkA("bad \xff"), nvtxMarkW((wchar_t[]){'w', 0xd800, 0}), nvtxMarkA(forbidden);
  nvtxMarkA(memset(forbidden - 8, 'x', 8));

  struct {
    nvtxEventAttributes_t known;
    char more[64];
  } larger = {{NVTX_VERSION, sizeof larger, 0, NVTX_COLOR_ARGB, 7, .messageType = NVTX_MESSAGE_TYPE_ASCII,
               .message.ascii = "larger"},
              {0}};
  nvtxMarkEx(&larger.known);
  larger.known.size = 16;
  nvtxMarkEx(memcpy(forbidden - 16, &larger, 16));
  nvtxMarkEx(NULL);
  larger.known.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  larger.known.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  nvtxDomainMarkEx((nvtxDomainHandle_t)42, &larger.known);
  printf("%d %d\n", depth < 0, errno == EDOM);

  pthread_t thread;
  pthread_create(&thread, NULL, abandon, NULL);
  pthread_join(thread, NULL);
  nvtxRangePop();
  pthread_exit(NULL);
}

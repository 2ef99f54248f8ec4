/* Each of NVTX's ways to mark, nest and name, through NVIDIA's headers. Prints what they return. */
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static nvtxEventAttributes_t named(const char* name) {
  return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                 .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                 .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                 .message.ascii = name};
}

#define MARK_PAYLOAD(type, field, value)                                                            \
  event = named(#field), event.payloadType = NVTX_PAYLOAD_TYPE_##type, event.payload.ullValue = -1, \
  event.payload.field = value, nvtxMarkEx(&event)

static void* finish(void* id) {
  nvtxNameOsThreadW(syscall(SYS_gettid), L"hëlper");
  nvtxRangeEnd(*(nvtxRangeId_t*)id);
  return NULL;
}

static void at_exit(void) { nvtxMarkA("exit"); }

int main(void) {
  atexit(at_exit);
  nvtxEventAttributes_t event;
  nvtxNameOsThreadA(pthread_self(), "main");
  MARK_PAYLOAD(UNSIGNED_INT64, ullValue, 1ull << 40);
  MARK_PAYLOAD(INT64, llValue, -(1ll << 40));
  MARK_PAYLOAD(DOUBLE, dValue, 0.25);
  MARK_PAYLOAD(UNSIGNED_INT32, uiValue, 4000000000u);
  MARK_PAYLOAD(INT32, iValue, -7);
  MARK_PAYLOAD(FLOAT, fValue, 1.5f);
  nvtxMarkW(L"wide ✓");
  char reused[] = "name 0";
  for (; reused[5] < '2'; ++reused[5]) nvtxMarkA(reused);

  nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
  nvtxDomainNameCategoryA(domain, 4, "physics");
  event = named(NULL);
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringW(domain, L"registered");
  event.category = 4, event.colorType = NVTX_COLOR_ARGB, event.color = 0xff112233;
  printf("%d", nvtxRangePushA("outer"));
  printf(" %d", nvtxDomainRangePushEx(domain, &event));
  printf(" %d", nvtxRangePushW(L"inner"));
  printf(" %d", nvtxRangePopPayload(NULL, NULL, 0));
  printf(" %d", nvtxRangePop());
  printf(" %d\n", nvtxDomainRangePop(nvtxDomainCreateW(L"solver")));
  fflush(stdout);

  pthread_t thread;
  nvtxRangeId_t crossing = nvtxRangeStartA("crossing"), overlapping = nvtxRangeStartW(L"overlapping");
  pthread_create(&thread, NULL, finish, &crossing);
  pthread_join(thread, NULL);
  nvtxRangeEnd(overlapping);

  if (fork() == 0) nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &event)), _exit(0);
  wait(NULL);
}

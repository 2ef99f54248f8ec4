/* Pushes whose arguments stay where they are, but change. */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <string.h>

static void thrice(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* event) {
  for (int i = 0; i < 3; ++i) printf("%d", nvtxDomainRangePushEx(domain, event));
  for (int i = 0; i < 3; ++i) printf("%d", nvtxDomainRangePop(domain));
}

int main(void) {
  static _Alignas(64) char name[64];
  const char* names[] = {"step",
                         "stem",
                         "ste",
                         "steps",
                         "bad \xff",
                         "a name longer than thirty-two bytes 1",
                         "a name longer than thirty-two bytes 2"};
  for (int n = 0; n < 7; ++n)
    for (int i = 0; i < 3; ++i) nvtxRangePushA(strcpy(name, names[n])), nvtxRangePop();

  nvtxDomainHandle_t domain = nvtxDomainCreateA("domain");
  nvtxEventAttributes_t event = {NVTX_VERSION, sizeof event, .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
  event.message.registered = nvtxDomainRegisterStringA(domain, "event");
  thrice(domain, &event);
  thrice(NULL, &event);
  event.colorType = NVTX_COLOR_ARGB, event.color = 5;
  thrice(NULL, &event);
  event.category = 2;
  thrice(NULL, &event);
  event.payloadType = NVTX_PAYLOAD_TYPE_INT64, event.payload.llValue = 9;
  thrice(NULL, &event);
}

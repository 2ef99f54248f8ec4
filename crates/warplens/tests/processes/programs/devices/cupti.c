// Stands in for CUPTI, as the emulator has no clock. The program itself says when its kernel ran.
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef VERSION
#define VERSION 130000
#endif

// The start of `CUpti_ActivityKernel9`.
struct kernel {
  uint32_t kind, configuration, caching[2];
  uint64_t start, end, completed;
  uint32_t device, context, stream, grid[3], block[3], bytes[4], correlation;
  int64_t grid_id;
  const char* name;
};

static void (*lend)(uint8_t**, size_t*, size_t*);
static void (*take_back)(void*, uint32_t, uint8_t*, size_t, size_t);

void report_kernel(const char* name, uint64_t start, uint64_t end) {
  static uint32_t count;
  if (!lend) return;
  struct kernel record = {.kind = 10,
                          .start = start,
                          .end = end,
                          .stream = 7,
                          .grid = {1, 1, 1},
                          .block = {1, 1, 1},
                          .correlation = ++count,
                          .name = name};
  uint8_t* buffer;
  size_t bytes, max_records;
  lend(&buffer, &bytes, &max_records);
  memcpy(buffer, &record, sizeof record);
  take_back(NULL, 0, buffer, bytes, sizeof record);
}

int cuptiActivityRegisterCallbacks(void* requested, void* completed) {
  lend = requested, take_back = completed;
  return 0;
}

// A buffer holds one record.
int cuptiActivityGetNextRecord(uint8_t* buffer, size_t bytes, uint8_t** record) {
  if (*record || !*buffer) return 12;
  *record = buffer;
  return 0;
}

int cuptiGetVersion(uint32_t* version) { return *version = VERSION, 0; }
int cuptiGetStreamIdEx(void* context, void* stream, uint8_t own, uint32_t* id) { return *id = 7, 0; }
int cuptiGetCallbackName() { return 1; }

#define ACCEPT(name) \
  int cupti##name() { return 0; }
ACCEPT(ActivityRegisterTimestampCallback)
ACCEPT(ActivityEnable)
ACCEPT(ActivityDisable)
ACCEPT(ActivityEnableDriverApi)
ACCEPT(ActivityFlushAll)
ACCEPT(ActivityGetNumDroppedRecords)
ACCEPT(ActivityPushExternalCorrelationId)
ACCEPT(ActivityPopExternalCorrelationId)
ACCEPT(EnableCallback)
ACCEPT(Subscribe)
ACCEPT(Unsubscribe)

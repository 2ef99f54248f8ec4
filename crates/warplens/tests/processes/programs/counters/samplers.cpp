// Stands in for CUPTI's samplers, beside devices/cupti.c. It is built with CUPTI's own headers, so it
// also checks the agent's structs. The program itself says when its kernels ran.
//
// FAIL=FUNCTION makes a function return $STATUS, or never return without that.
#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <unistd.h>

#include <cassert>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

struct Run {
  const char* name;
  uint64_t start, end;
};

static const char* const REASONS[] = {"smsp__pcsamp_sample_count",
                                      "smsp__pcsamp_warps_issue_stalled_long_scoreboard",
                                      "smsp__pcsamp_warps_issue_stalled_long_scoreboard_not_issued",
                                      "smsp__pcsamp_warps_issue_stalled_selected"};
static const uint32_t SAMPLES[] = {100, 80, 70, 20};
static const std::map<std::string, double> METRICS = {{"sm__cycles_active.sum", 1000},
                                                      {"sm__warps_active_realtime.sum", 48000},
                                                      {"l1tex__t_sectors_lookup_hit.sum", 100},
                                                      {"l1tex__t_sectors_lookup_miss.sum", 300},
                                                      {"lts__t_sectors.sum", 300},
                                                      {"lts__average_t_sector_hit_rate_realtime.ratio", 0.5}};

static enum { NEITHER, PC, PM } sampler;
static CUpti_ComputeCrcCallbackFunc checksum;
static uint64_t cubin_id;
static std::vector<Run> unread, decoded;

extern "C" void report_kernel(const char* name, uint64_t start, uint64_t end);

extern "C" void load_cubin(const void* cubin, size_t size) {
  if (checksum) checksum(cubin, size, &cubin_id);
}

extern "C" void run_kernel(const char* name, uint64_t start, uint64_t end) {
  if (sampler != NEITHER) unread.push_back({name, start, end});
  report_kernel(name, start, end);
}

static CUptiResult injected(const char* function) {
  if (!getenv("FAIL") || strcmp(getenv("FAIL"), function)) return CUPTI_SUCCESS;
  while (!getenv("STATUS")) pause();
  return CUptiResult(atoi(getenv("STATUS")));
}

#define FUNCTION(name, Type, size, expected, ...)            \
  CUptiResult name(Type* p) {                                \
    assert(p->size == expected && !p->pPriv);                \
    if (CUptiResult status = injected(#name)) return status; \
    __VA_ARGS__;                                             \
    return CUPTI_SUCCESS;                                    \
  }
#define PC_FUNCTION(name, Type, ...)                                                                        \
  FUNCTION(cuptiPCSampling##name, CUpti_PCSampling##Type##Params, size, CUpti_PCSampling##Type##ParamsSize, \
           assert(p->ctx);                                                                                  \
           __VA_ARGS__)
#define PM_FUNCTION(name, Type, ...) \
  FUNCTION(cupti##name, CUpti_##Type##_Params, structSize, CUpti_##Type##_Params_STRUCT_SIZE, __VA_ARGS__)

CUptiResult cuptiRegisterComputeCrcCallback(CUpti_ComputeCrcCallbackFunc function) {
  checksum = function;
  return CUPTI_SUCCESS;
}

static void name_reasons(CUpti_PCSamplingGetStallReasonsParams* p) {
  for (uint32_t i = 0; i < 4; i++) p->stallReasonIndex[i] = 10 + i, strcpy(p->stallReasons[i], REASONS[i]);
}

static void check_attributes(CUpti_PCSamplingConfigurationInfoParams* p) {
  bool is_continuous = false, has_buffer = false;
  for (size_t i = 0; i < p->numAttributes; i++) {
    auto [kind, status, value] = p->pPCSamplingConfigurationInfo[i];
    if (kind == CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE)
      is_continuous = value.collectionModeData.collectionMode == CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS;
    if (kind == CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER)
      has_buffer = *(size_t*)value.samplingDataBufferData.samplingDataBuffer == sizeof(CUpti_PCSamplingData);
  }
  assert(is_continuous && has_buffer);
}

// Each call gives up to two launches, and drops a sample of each.
static void give_stalls(CUpti_PCSamplingData* data) {
  for (data->totalNumPcs = 0; data->totalNumPcs < 2 && !unread.empty(); unread.pop_back()) {
    CUpti_PCSamplingPCData& pc = data->pPcData[data->totalNumPcs++];
    assert(pc.size == sizeof pc);
    pc.cubinCrc = cubin_id, pc.pcOffset = 0, pc.functionName = (char*)unread.back().name;
    pc.stallReasonCount = 4;
    for (uint32_t i = 0; i < 4; i++) pc.stallReason[i] = {10 + i, SAMPLES[i]};
  }
  data->droppedSamples = data->totalNumPcs, data->remainingNumPcs = unread.size();
}

static CUptiResult look_up(const char** names, size_t count, double* values) {
  for (size_t i = 0; i < count; i++) {
    if (!METRICS.count(names[i])) return CUPTI_ERROR_INVALID_PARAMETER;
    if (values) values[i] = METRICS.at(names[i]);
  }
  return CUPTI_SUCCESS;
}

static void change(int from, decltype(sampler) to) {
  assert(sampler == from);
  sampler = to;
  unread.clear();
}

PC_FUNCTION(Enable, Enable, change(NEITHER, PC))
PC_FUNCTION(GetNumStallReasons, GetNumStallReasons, *p->numStallReasons = 4)
PC_FUNCTION(GetStallReasons, GetStallReasons, name_reasons(p))
PC_FUNCTION(SetConfigurationAttribute, ConfigurationInfo, check_attributes(p))
PC_FUNCTION(Start, Start)
PC_FUNCTION(GetData, GetData, give_stalls((CUpti_PCSamplingData*)p->pcSamplingData))
PC_FUNCTION(Stop, Stop)
PC_FUNCTION(Disable, Disable, change(PC, NEITHER))

PM_FUNCTION(ProfilerInitialize, Profiler_Initialize)
PM_FUNCTION(DeviceGetChipName, Device_GetChipName, p->pChipName = "AD102")
PM_FUNCTION(ProfilerHostInitialize, Profiler_Host_Initialize,
            assert(p->profilerType == CUPTI_PROFILER_TYPE_PM_SAMPLING && !strcmp(p->pChipName, "AD102")))
PM_FUNCTION(ProfilerHostConfigAddMetrics, Profiler_Host_ConfigAddMetrics,
            return look_up(p->ppMetricNames, p->numMetrics, nullptr))
PM_FUNCTION(ProfilerHostGetConfigImageSize, Profiler_Host_GetConfigImageSize, p->configImageSize = 8)
PM_FUNCTION(ProfilerHostGetConfigImage, Profiler_Host_GetConfigImage, memset(p->pConfigImage, 1, 8))
PM_FUNCTION(ProfilerHostGetNumOfPasses, Profiler_Host_GetNumOfPasses, p->numOfPasses = 1)
PM_FUNCTION(ProfilerHostEvaluateToGpuValues, Profiler_Host_EvaluateToGpuValues,
            return look_up(p->ppMetricNames, p->numMetrics, p->pMetricValues))
PM_FUNCTION(PmSamplingEnable, PmSampling_Enable, change(NEITHER, PM))
PM_FUNCTION(PmSamplingSetConfig, PmSampling_SetConfig,
            assert(p->pConfig[7] == 1 && p->triggerMode == CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL))
PM_FUNCTION(PmSamplingGetCounterDataSize, PmSampling_GetCounterDataSize, p->counterDataSize = 8)
PM_FUNCTION(PmSamplingCounterDataImageInitialize, PmSampling_CounterDataImage_Initialize, decoded.clear())
PM_FUNCTION(PmSamplingStart, PmSampling_Start)
PM_FUNCTION(PmSamplingStop, PmSampling_Stop)
PM_FUNCTION(PmSamplingDecodeData, PmSampling_DecodeData, decoded.swap(unread))
PM_FUNCTION(PmSamplingGetCounterDataInfo, PmSampling_GetCounterDataInfo,
            p->numCompletedSamples = decoded.size())
PM_FUNCTION(PmSamplingCounterDataGetSampleInfo, PmSampling_CounterData_GetSampleInfo,
            p->startTimestamp = decoded[p->sampleIndex].start, p->endTimestamp = decoded[p->sampleIndex].end)
PM_FUNCTION(PmSamplingDisable, PmSampling_Disable, change(PM, NEITHER))

/* A tool that prints each event, and fails the program on any that breaks the specification. */
#include <acc_prof.h>
#include <assert.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define UP_TO(type, field) (offsetof(type, field) + sizeof(((type*)0)->field))

static void print(acc_prof_info* profile, acc_event_info* info, acc_api_info* api) {
  int event = profile->event_type;
  int is_data = (event >= acc_ev_create && event <= acc_ev_free) ||
                (event >= acc_ev_enqueue_upload_start && event <= acc_ev_enqueue_download_end);
  int is_launch = event == acc_ev_enqueue_launch_start || event == acc_ev_enqueue_launch_end;
  assert(info->event_type == event && profile->version == 201711);
  assert(profile->valid_bytes == UP_TO(acc_prof_info, func_end_line_no));
  assert(api->valid_bytes == UP_TO(acc_api_info, async_handle));
  assert(api->device_type == profile->device_type);
  assert(info->other_event.valid_bytes == (is_data     ? UP_TO(acc_data_event_info, device_ptr)
                                           : is_launch ? UP_TO(acc_launch_event_info, vector_length)
                                                       : UP_TO(acc_other_event_info, tool_info)));
  if (event == acc_ev_compute_construct_start) info->other_event.tool_info = print;
  if (event == acc_ev_compute_construct_end) assert(info->other_event.tool_info == print);

  const char* file = profile->src_file ? strrchr(profile->src_file, '/') + 1 : "-";
  printf(NAME " %d %s:%d %s implicit=%d async=%ld", event, file, profile->line_no,
         profile->func_name ? profile->func_name : "-", info->other_event.implicit, profile->async);
  if (is_data && info->data_event.var_name)
    printf(" %s %lu", info->data_event.var_name, info->data_event.bytes);
  if (is_launch) printf(" %s gangs=%lu", info->launch_event.kernel_name, info->launch_event.num_gangs);
  printf("\n");
}

void acc_register_library(acc_prof_reg add, acc_prof_reg drop, acc_prof_lookup_func lookup) {
  for (int event = 1; event < acc_ev_last; ++event) add(event, print, acc_reg);
}

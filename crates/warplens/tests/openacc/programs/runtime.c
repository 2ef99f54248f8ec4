/* A runtime on libaccprof.so that sends events as NVIDIA's compilers document them, then bad ones. */
#include <acc_prof_runtime.h>
#include <stddef.h>
#include <stdio.h>

static acc_prof_info profile = {.valid_bytes = sizeof profile,
                                .version = 201711,
                                .async = -2,
                                .src_file = "/src/solver.f90",
                                .func_name = "solve"};

static void send(int event, int line, int implicit, const char* variable, size_t bytes) {
  acc_api_info api = {.valid_bytes = sizeof api};
  acc_event_info info = {.data_event = {event, bytes == 1 ? 16 : sizeof info.data_event,
                                        acc_construct_parallel, implicit, NULL, variable, bytes}};
  profile.event_type = event, profile.line_no = line;
  acc_prof_dispatch(&profile, &info, &api);
}

static void span(int event, int line, int implicit, const char* variable, size_t bytes) {
  send(event, line, implicit, variable, bytes);
  send(event + 1, line, implicit, variable, bytes);
}

int main(void) {
  printf("%d failed\n", acc_prof_load_libraries());
  send(acc_ev_enter_data_start, 10, 1, NULL, 0);
  span(acc_ev_enqueue_upload_start, 10, 1, "a(:n)", 800);
  span(acc_ev_wait_start, 10, 1, NULL, 0);
  send(acc_ev_enter_data_end, 10, 1, NULL, 0);
  profile.async = 7;
  span(acc_ev_compute_construct_start, 10, 0, NULL, 0);
  profile.async = -2;
  span(acc_ev_wait_start, 14, 0, NULL, 0);
  send(acc_ev_update_start, 15, 0, NULL, 0);
  span(acc_ev_enqueue_download_start, 15, 0, NULL, 64);
  span(acc_ev_enqueue_download_start, 15, 0, (const char*)8, 1); /* a short struct */
  send(acc_ev_update_end, 15, 0, NULL, 0);

  send(99, 20, 0, NULL, 0), send(-1, 20, 0, NULL, 0);
  send(acc_ev_exit_data_end, 21, 0, NULL, 0);
  acc_prof_dispatch(NULL, NULL, NULL);
  profile.valid_bytes = offsetof(acc_prof_info, src_file) + 4;
  profile.src_file = profile.func_name = (const char*)8;
  span(acc_ev_compute_construct_start, 22, 0, NULL, 0); /* no source */
}

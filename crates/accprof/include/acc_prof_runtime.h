/* What an OpenACC runtime calls in libaccprof.so, which also defines acc_prof_register,
   acc_prof_unregister and acc_prof_lookup for it. The types are those of the runtime's acc_prof.h. */
#ifndef ACC_PROF_RUNTIME_H
#define ACC_PROF_RUNTIME_H

#include <acc_prof.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Loads the tools in ACC_PROFLIB, unless the program is setuid or setgid. Prints a line on stderr
   for each that fails, and returns how many did. */
int acc_prof_load_libraries(void);

/* Whether dispatching this event on this thread would call anything. */
int acc_prof_is_wanted(acc_event_t event);

/* Calls the callbacks of profile->event_type, from any thread and without a lock. */
void acc_prof_dispatch(acc_prof_info* profile, acc_event_info* event, acc_api_info* api);

#ifdef __cplusplus
}
#endif

#endif

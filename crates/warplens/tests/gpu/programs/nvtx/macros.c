/* Builds as C and as C++, with and without -DWARPLENS. */
#include "warplens.h"

int main(void) {
  const char* name = "scope";
  PROFILE_INITIALIZE();
  PROFILE_MAIN_THREAD();
  PROFILE_MARK("before", 7);
  PROFILE_START();
  PROFILE_PUSH_RANGE("pushed", 1);
  for (int color = 2; color < 7; ++color) {
    PROFILE_RANGE(name, color);
  }
  PROFILE_POP_RANGE();
  PROFILE_STOP();
  PROFILE_MARK("after", -1);
#ifdef __cplusplus
  warplens::Task task("stage", 3);
  task.initializing(), task.waiting(5), task.executing(), task.waiting_for_memory(), task.shutting_down();
  task.released_memory();
#endif
  return 0;
}

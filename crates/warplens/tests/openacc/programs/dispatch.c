/* The dispatch rules, through libaccprof.so. */
#include <acc_prof_runtime.h>
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define START acc_ev_compute_construct_start
#define END acc_ev_compute_construct_end
#define CALLBACK(name) static void name(acc_prof_info* p, acc_event_info* e, acc_api_info* api)
#define EXPECT(event, calls) assert(strcmp(send(event), calls) == 0)

static __thread char called[16];
CALLBACK(a) { strcat(called, "a"); }
CALLBACK(b) { strcat(called, "b"); }
CALLBACK(c) { strcat(called, "c"); }
CALLBACK(replace) {
  acc_prof_unregister(START, replace, acc_reg);
  acc_prof_register(START, c, acc_reg);
}

static const char* send(acc_event_t event) {
  acc_prof_info profile = {event, sizeof profile};
  int is_wanted = acc_prof_is_wanted(event);
  called[0] = 0;
  acc_prof_dispatch(&profile, NULL, NULL);
  assert(is_wanted || !called[0]);
  return called;
}

static void* expect_ab(void* unused) {
  EXPECT(START, "ab");
  return NULL;
}

static pthread_barrier_t both_inside;
CALLBACK(meet) { pthread_barrier_wait(&both_inside); }
static void* send_wait(void* unused) { return (void*)send(acc_ev_wait_start); }

static void* churn(void* unused) {
  for (int i = 0; i < 2000; ++i) {
    acc_prof_register(acc_ev_alloc, a, acc_reg);
    EXPECT(acc_ev_alloc, "a");
    acc_prof_unregister(acc_ev_alloc, a, acc_reg);
  }
  return NULL;
}

static void beside(void* (*other)(void*), void* (*own)(void*)) {
  pthread_t thread;
  pthread_create(&thread, NULL, other, NULL);
  if (own) own(NULL);
  pthread_join(thread, NULL);
}

int main(void) {
  for (int event = 0; event < acc_ev_last; ++event) {
    int is_end = event == 2 || event == 4 || (event > 10 && event % 2);
    assert(!acc_prof_is_wanted(event));
    acc_prof_register(event, a, acc_reg), acc_prof_register(event, b, acc_reg);
    EXPECT(event, event == acc_ev_none ? "" : is_end ? "ba" : "ab");
    if (event == START || event == END) continue;
    acc_prof_unregister(event, a, acc_reg), acc_prof_unregister(event, b, acc_reg);
  }

  acc_prof_register(START, a, acc_reg);
  EXPECT(START, "ab");
  acc_prof_unregister(START, a, acc_reg);
  EXPECT(START, "ab");
  acc_prof_unregister(END, a, acc_reg), acc_prof_unregister(END, a, acc_reg);
  EXPECT(END, "b");
  acc_prof_register(END, a, acc_reg);
  EXPECT(END, "ab");

  acc_prof_unregister(START, a, acc_toggle), acc_prof_unregister(START, a, acc_toggle);
  acc_prof_register(START, a, acc_reg), acc_prof_unregister(START, a, acc_reg);
  EXPECT(START, "b");
  acc_prof_register(START, a, acc_toggle), acc_prof_register(START, c, acc_toggle);
  EXPECT(START, "ab");
  acc_prof_unregister(START, NULL, acc_toggle);
  EXPECT(START, ""), EXPECT(END, "ab");
  acc_prof_unregister(acc_ev_none, NULL, acc_toggle), acc_prof_register(START, NULL, acc_toggle);
  EXPECT(START, ""), EXPECT(END, "");
  acc_prof_register(acc_ev_none, NULL, acc_toggle);
  acc_prof_unregister(acc_ev_none, NULL, acc_toggle_per_thread);
  EXPECT(START, "");
  beside(expect_ab, NULL);
  acc_prof_register(acc_ev_none, NULL, acc_toggle_per_thread);

  acc_prof_unregister(acc_ev_none, a, acc_toggle);
  acc_prof_unregister(acc_ev_none, a, acc_toggle_per_thread);
  acc_prof_unregister(START, NULL, acc_toggle_per_thread);
  acc_prof_unregister(START, a, acc_toggle_per_thread);
  acc_prof_unregister(START, a, 3), acc_prof_register(START, NULL, acc_reg);
  acc_prof_register(acc_ev_last, a, acc_reg), acc_prof_register(-1, a, acc_reg);
  EXPECT(START, "ab"), EXPECT(acc_ev_last, "");

  acc_prof_register(START, replace, acc_reg);
  EXPECT(START, "ab"), EXPECT(START, "abc");
  ((acc_prof_reg)acc_prof_lookup("acc_prof_unregister"))(START, b, acc_reg);
  EXPECT(START, "ac");
  assert(acc_prof_lookup("acc_prof_register") && acc_prof_lookup("acc_prof_lookup"));
  assert(!acc_prof_lookup("acc_other") && !acc_prof_lookup(NULL));

  pthread_barrier_init(&both_inside, NULL, 2);
  acc_prof_register(acc_ev_wait_start, meet, acc_reg);
  beside(send_wait, send_wait);
  beside(churn, churn);
  EXPECT(acc_ev_alloc, "");
  printf("ok\n");
}

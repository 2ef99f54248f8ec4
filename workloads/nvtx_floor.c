/* What a range cannot cost less than: two clock reads, or with no tool attached, warplens.h's check. */
#include <stdio.h>
#include <time.h>

#include "warplens.h"

static double now_ns(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e9 + t.tv_nsec;
}

int main(void) {
  enum { kReads = 5000000, kRanges = 200000000 };
  struct timespec t;
  double t0 = now_ns();
  for (int i = 0; i < kReads; ++i) clock_gettime(CLOCK_MONOTONIC, &t);
  double t1 = now_ns();
  for (int i = 0; i < kRanges; ++i) {
    PROFILE_PUSH_RANGE("step", i);
    PROFILE_POP_RANGE();
  }
  double t2 = now_ns();
  printf("%.1f ns for two clock reads, %.2f ns per range\n", 2 * (t1 - t0) / kReads, (t2 - t1) / kRanges);
}

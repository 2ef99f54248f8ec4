// usage: habits HABIT. Makes NVTX calls while doing something that a profiler could upset.
// Each habit prints what it saw, and makes a known number of ranges or marks.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static void ranges(int count) {
  for (int i = 0; i < count; i++) nvtxRangePushA("range"), nvtxRangePop();
}

// Closes every descriptor, as a daemon does, and then writes a file of its own.
static void closes_descriptors(void) {
  int spoilt = 0;
  for (int round = 0; round < 1000; round++) {
    ranges(3000);
    for (int descriptor = 3; descriptor < 32; descriptor++) close(descriptor);
    int own = open("own.txt", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    usleep(300);
    struct stat file;
    spoilt += own != 3 || write(own, "hello\n", 6) != 6 || fstat(own, &file) || file.st_size != 6;
    close(own);
  }
  printf("%d files spoilt\n", spoilt);
}

// Counts on `open` to give the lowest free number.
static void reopens_stdout(void) {
  int saved = dup(1), wrong = 0;
  for (int round = 0; round < 1000; round++) {
    ranges(3000);
    close(1);
    usleep(100);
    wrong += open("/dev/null", O_WRONLY) != 1;
  }
  dprintf(saved, "%d wrong numbers\n", wrong);
}

static void uses_up_descriptors(void) {
  nvtxMarkA("first");
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){16, 16});
  int last = 0;
  for (int next = 0; next >= 0; next = open("/dev/null", O_RDONLY)) last = next;
  ranges(3000000);
  printf("opened up to %d\n", last);
}

// The reader sees the end of the pipe only if nobody else has its other end.
static void closes_a_pipe(void) {
  int ends[2];
  char byte;
  if (pipe(ends)) exit(1);
  ranges(10);
  close(ends[1]);
  printf("read %zd\n", read(ends[0], &byte, 1));
}

static void changes_user(void) {
  nvtxMarkA("first");
  printf("setuid %d\n", setuid(NOBODY));
  fflush(stdout);
  ranges(3000000);
  if (fork() == 0) ranges(5), _exit(0);
  wait(NULL);
  printf("shell %d\n", system("true"));
}

static void* until_cancelled(void* unused) {
  for (;;) ranges(1000), pthread_testcancel();
  return unused;
}

static void cancels_threads(void) {
  for (int round = 0; round < 40; round++) {
    pthread_t thread;
    pthread_create(&thread, NULL, until_cancelled, NULL);
    usleep(round ? 1000 : 0);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
  }
  puts("cancelled");
}

static void* some_ranges(void* unused) {
  char name[32];
  for (int i = 0; i < 5000; i++) {
    sprintf(name, "range %d", i % 100);
    nvtxRangePushA(name), nvtxRangePop();
    nvtxDomainCreateA(name);
  }
  return unused;
}

// NVTX's own start needs a larger stack. In a forked child, a profiler starts anew all the same.
static void has_a_small_stack(void) {
  int status;
  nvtxMarkA("first");
  if (fork()) exit(wait(&status) < 0 || status);
  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
  pthread_create(&thread, &small, some_ranges, NULL);
  pthread_join(thread, NULL);
  puts("joined");
}

static void has_threads(void) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, some_ranges, NULL);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  puts("joined");
}

static volatile sig_atomic_t handled;

// Every name is new and long, so that a profiler has to allocate.
static void mark_in_handler(int signal) {
  static char name[2000];
  memset(name, 'x', sizeof name - 1);
  for (int digit = 0, rest = handled++; digit < 6; digit++, rest /= 10) name[digit] = '0' + rest % 10;
  nvtxMarkA(name);
  if (handled == 5000) sigaction(signal, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

static void marks_in_a_handler(void) {
  nvtxMarkA("first");
  signal(SIGALRM, mark_in_handler);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
  while (handled < 5000) {
    void* volatile block = malloc(5000);
    free(block);
    if (handled % 2) ranges(1);
  }
  puts("handled");
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

// Every name is new, so that a profiler has to allocate.
static void* marks_for_ever(void* is_locked) {
  for (unsigned i = 0;; i++) {
    char name[32];
    sprintf(name, "mark %u", i);
    if (is_locked) lock(), usleep(200);
    nvtxMarkA(name);
    if (is_locked) unlock(), usleep(50);
  }
  return NULL;
}

static void fork_and_wait(void) {
  if (fork() == 0) _exit(0);
  wait(NULL);
}

static void locks_around_forks(void) {
  pthread_t thread;
  pthread_atfork(lock, unlock, unlock);
  nvtxMarkA("first");
  pthread_create(&thread, NULL, marks_for_ever, &mutex);
  for (int i = 0; i < 200; i++) fork_and_wait();
}

static void fork_in_handler(int signal) {
  fork_and_wait();
  if (signal && ++handled == 60) _exit(0);
}

static void forks_in_a_handler(void) {
  nvtxMarkA("first");
  signal(SIGALRM, fork_in_handler);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
  marks_for_ever(NULL);
}

static int stay_in_the_loader(struct dl_phdr_info* binary, size_t size, void* unused) {
  (void)binary, (void)size, (void)unused;
  for (handled = 1;;) pause();
  return 0;
}

static void* enter_the_loader(void* unused) { return dl_iterate_phdr(stay_in_the_loader, NULL), unused; }

// The child finds the loader's lock held for good, as when another thread was throwing an exception.
static void forks_beside_the_loader(void) {
  pthread_t thread;
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (driver) ((int (*)(int))dlsym(driver, "cuInit"))(0);
  ranges(1);
  pthread_create(&thread, NULL, enter_the_loader, NULL);
  while (!handled) usleep(1000);
  if (fork() == 0) ranges(1), exit(0);
  _exit(wait(NULL) < 0);
}

static void say_goodbye(void) { puts("goodbye"); }

static void* outlive_main(void* unused) {
  usleep(50000);
  ranges(10);
  return unused;
}

// The last thread to end runs the exit handlers, and flushes stdout.
static void leaves_main_early(void) {
  pthread_t thread;
  atexit(say_goodbye);
  pthread_create(&thread, NULL, outlive_main, NULL);
  pthread_exit(NULL);
}

static void shows_what_it_inherited(void) {
  ranges(1);
  struct sigaction pipe, child;
  sigaction(SIGPIPE, NULL, &pipe);
  sigaction(SIGCHLD, NULL, &child);
  printf("%d %d %d\n", pipe.sa_handler == SIG_IGN, child.sa_handler == SIG_IGN, fcntl(0, F_GETFD));
}

int main(int count, char** arguments) {
#define HABIT(name) \
  if (strcmp(arguments[count - 1], #name) == 0) return name(), 0
  HABIT(closes_descriptors);
  HABIT(reopens_stdout);
  HABIT(uses_up_descriptors);
  HABIT(closes_a_pipe);
  HABIT(changes_user);
  HABIT(cancels_threads);
  HABIT(has_a_small_stack);
  HABIT(has_threads);
  HABIT(marks_in_a_handler);
  HABIT(locks_around_forks);
  HABIT(forks_in_a_handler);
  HABIT(forks_beside_the_loader);
  HABIT(leaves_main_early);
  HABIT(shows_what_it_inherited);
  return 2;
}

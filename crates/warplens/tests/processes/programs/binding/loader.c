// usage: loader STEP...
// Each step opens a library, calls the driver through one, or changes how libraries are opened.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

// Has `mprotect` refuse memory that is both writable and executable, as SELinux may.
static int forbid_writable_code(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PROT_READ | PROT_WRITE | PROT_EXEC, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 13),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(int count, char** steps) {
  int flags = RTLD_LAZY;
  void* library = NULL;
  for (int i = 1; i < count; i++) {
#define IS(step) (strcmp(steps[i], step) == 0)
    if (IS("now")) {
      flags ^= RTLD_LAZY | RTLD_NOW;
    } else if (IS("deep")) {
      flags |= RTLD_DEEPBIND;
    } else if (IS("hardened")) {
      if (forbid_writable_code()) return 1;
    } else if (IS("close")) {
      dlclose(library);
    } else if (IS("main")) {
      ((int (*)(void))dlsym(library, "main"))();
    } else if (IS("dlsym")) {
      printf("status %d\n", ((int (*)(int, unsigned long))dlsym(library, "cuCtxSetLimit"))(3, 4));
    } else if (!(library = dlopen(steps[i], flags))) {
      return puts(dlerror()), 1;
    }
  }
  return 0;
}

// usage: old_container PROGRAM... Runs it as Docker does on a kernel before 5.9: `unshare` is
// forbidden, `close_range` does not exist, and `madvise` cannot populate.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REFUSE(call, error) \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error)

int main(int count, char** arguments) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      REFUSE(SYS_close_range, ENOSYS),
      REFUSE(SYS_madvise, EINVAL),
#ifdef NO_THREADS
      REFUSE(SYS_clone3, EAGAIN),
      REFUSE(SYS_clone, EAGAIN),
#endif
#ifndef ALLOW_UNSHARE
      REFUSE(SYS_unshare, EPERM),
#endif
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (count < 2 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) return 99;
  return execvp(arguments[1], arguments + 1);
}

// Marks before and after a fork, in the child, and in the program that the child becomes.
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char** arguments) {
  if (count > 1) return nvtxMarkA("exec"), 0;
  nvtxMarkA("before");
  if (fork() == 0) {
    nvtxMarkA("child");
    execl(arguments[0], arguments[0], "again", NULL);
  }
  if (vfork() == 0) _exit(0);
  while (wait(NULL) > 0) continue;
  nvtxMarkA("after");
}

/* Runs steps.c as a plug-in, whose libgomp is then in no global scope. */
#include <dlfcn.h>

int main(int argc, char** argv) {
  int (*entry)(int, char**) = dlsym(dlopen("./steps.so", RTLD_NOW | RTLD_LOCAL), "entry");
  entry(argc, argv);
}

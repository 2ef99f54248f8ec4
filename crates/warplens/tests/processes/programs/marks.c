// usage: marks COUNT. Makes that many marks, and says so.
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char** arguments) {
  for (int left = atoi(arguments[count - 1]); left > 0; left--) nvtxMarkA("mark");
  puts("done");
}

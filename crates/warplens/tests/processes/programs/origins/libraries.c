// Calls the stand-ins for cuBLAS and cuDNN. Their descriptors are just numbers.
#include <stdint.h>

typedef int64_t word;
int cublasSgemm_v2(word, int, int, int, int, int);
int cublasGemmStridedBatchedEx_64(word, ...);
int cudnnBackendSetAttribute(word descriptor, int name, int type, word count, void* values);
int cudnnBackendGetAttribute(word descriptor, int name, int type, word room, word* count, void* values);
int cudnnBackendExecute(word handle, word plan, word pack);

enum { X = 1, W, Y, OPERATION, GRAPH, HEURISTIC, CONFIGURATION, PLAN };
enum { HALF = 2, BFLOAT16 = 14 };

static void tensor(word descriptor, word* sizes) {
  cudnnBackendSetAttribute(descriptor, 901, 1, 1, &(int){HALF});
  cudnnBackendSetAttribute(descriptor, 902, 3, 4, sizes);
}

static void attach(word descriptor, int name, word part) {
  cudnnBackendSetAttribute(descriptor, name, 15, 1, &part);
}

int main(void) {
  for (int step = 0; step < 3; step++) cublasSgemm_v2(0, 0, 0, 10, 20, 30);  // gemm
  word o = 0, type = BFLOAT16;
  cublasGemmStridedBatchedEx_64(o, o, o, (word)2, (word)3, (word)4, o, o, type, o, (word)8, o, type, o, o, o,
                                o, type, o, o, (word)5);

  tensor(X, (word[]){2, 3, 8, 8});
  tensor(W, (word[]){4, 3, 3, 3});
  tensor(Y, (word[]){2, 4, 6, 6});
  attach(OPERATION, 704, X);
  attach(OPERATION, 703, W);
  attach(OPERATION, 705, Y);
  attach(GRAPH, 801, OPERATION);
  attach(HEURISTIC, 201, GRAPH);
  cudnnBackendGetAttribute(HEURISTIC, 202, 15, 1, &o, &(word){CONFIGURATION});
  attach(PLAN, 401, CONFIGURATION);
  return cudnnBackendExecute(0, PLAN, 0);
}

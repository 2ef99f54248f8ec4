// GCC orders slots in several ways. Each variable has its own size.
#include <vector>

struct Pair {
  float *a, *b;
  void enter() {
#pragma acc enter data copyin(b[0 : 2], a[0 : 1])
  }
};

int main() {
  std::vector<float> storage(400);
  float *p = &storage[0], *q = &storage[100];
  Pair pair{&storage[200], &storage[300]};
#pragma acc parallel loop copyin(p[0 : 4], q[0 : 5])
  for (int i = 0; i < 4; ++i) p[i] = q[i];
#pragma acc parallel copyin(p[0 : 4]) copyin(q[0 : 5])
  p[0] = q[0];
#pragma acc data copyin(pair.a[0 : 1], p[0 : 4], pair.b[0 : 2], q[0 : 5])
  p[0] = 0;
  pair.enter();
}

/* Diffusion as in heat.c, but small. With an argument, the host changes one cell on each step. */
#include <stdio.h>

#ifndef N
#define N 128
#define STEPS 6
#endif
static double grid[N][N], next[N][N];

static void diffuse(void) {
#pragma acc parallel loop collapse(2) /* diffuse */
  for (int y = 1; y < N - 1; ++y)
    for (int x = 1; x < N - 1; ++x) next[y][x] = 0.5 * (grid[y - 1][x] + grid[y + 1][x]);
}

static void advance(void) {
#pragma acc parallel loop collapse(2) /* advance */
  for (int y = 1; y < N - 1; ++y)
    for (int x = 1; x < N - 1; ++x) grid[y][x] = next[y][x];
}

int main(int argc, char** argv) {
  for (int x = 0; x < N; ++x) grid[0][x] = 100.0;
#ifdef RESIDENT
#pragma acc data copy(grid) create(next)
#endif
  for (int step = 0; step < STEPS; ++step) {
    if (argc > 1) grid[0][N / 2] += 1;
    diffuse();
    advance();
  }
  printf("%f\n", grid[3][N / 2]);
}

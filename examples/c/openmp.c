/* Lends OpenMP's threads to strew, which then starts none of its own.
 *
 *     cc -std=c99 -fopenmp openmp.c $(pkg-config --cflags --libs strew)
 */
#include <stdio.h>
#include <strew/strew.h>

static void with_openmp(void* pool, int32_t count, strew_task task, void* context) {
  (void)pool; /* OpenMP has only one */
#pragma omp parallel for
  for (int32_t i = 0; i < count; ++i) task(context, i);
}

int main(void) {
  static float table[4096][256], rows[4096][256];
  static int32_t ids[4096];
  for (int i = 0; i < 4096; ++i) {
    rows[i][0] = 1;
    ids[i] = i / 2;
  }
  int64_t shape[] = {4096, 256};
  strew_tensor x = strew_make_tensor(table, STREW_FLOAT32, 2, shape);
  strew_tensor index = strew_make_tensor(ids, STREW_INT32, 1, shape);
  strew_tensor updates = strew_make_tensor(rows, STREW_FLOAT32, 2, shape);
  strew_options options = {
      .struct_size = sizeof options, .threads = 4, .parallel_for = with_openmp};

  if (strew_scatter(&x, &x, &index, &updates, STREW_OP_ADD, 0, &options) != STREW_OK) {
    fprintf(stderr, "%s\n", strew_last_error());
    return 1;
  }
  printf("%g\n", table[0][0]);
}

/* A decoding loop that appends to a KV cache: planned once, then run with no allocation.
 *
 *     cc -std=c99 kv_cache.c $(pkg-config --cflags --libs strew)
 */
#include <stdio.h>
#include <stdlib.h>
#include <strew/strew.h>

enum { BATCH = 2, POSITIONS = 4 };

int main(void) {
  float cache[BATCH][POSITIONS] = {{0, 0, 0, 0}, {7, 0, 0, 0}};
  int32_t lengths[BATCH] = {0, 1};
  float tokens[BATCH];

  const int64_t cache_shape[] = {BATCH, POSITIONS};
  const int64_t lengths_shape[] = {BATCH};
  const int64_t tokens_shape[] = {BATCH, 1};
  const strew_tensor data = strew_make_tensor(cache, STREW_FLOAT32, 2, cache_shape);
  const strew_tensor indices = strew_make_tensor(lengths, STREW_INT32, 1, lengths_shape);
  const strew_tensor updates = strew_make_tensor(tokens, STREW_FLOAT32, 2, tokens_shape);

  size_t size;
  strew_executor* executor;
  if (strew_ascend_prepare_scatter(&data, &indices, &updates, 1, &size, &executor) != STREW_OK) {
    fprintf(stderr, "%s\n", strew_last_error());
    return EXIT_FAILURE;
  }
  void* workspace = size > 0 ? malloc(size) : NULL;

  /* The second sequence fills up first. That step is refused, and writes to neither. */
  strew_status status = STREW_OK;
  for (int step = 1; status == STREW_OK; ++step) {
    for (int entry = 0; entry < BATCH; ++entry) tokens[entry] = (float)(10 * entry + step);
    status = strew_execute(workspace, size, executor, NULL);
    for (int entry = 0; entry < BATCH; ++entry) ++lengths[entry];
  }

  for (int entry = 0; entry < BATCH; ++entry) {
    printf("sequence %d:", entry);
    for (int i = 0; i < POSITIONS; ++i) printf(" %g", cache[entry][i]);
    printf("\n");
  }
  printf("stopped by %s\n", strew_last_error());

  free(workspace);
  strew_destroy_executor(executor);
  return status == STREW_ERROR_INDEX ? EXIT_SUCCESS : EXIT_FAILURE;
}

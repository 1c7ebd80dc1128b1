/* The C interface of strew: scatter and gather with the bits of the serial loop.
 *
 * - A function that can fail returns a `strew_status`. A refused call leaves its output as it was,
 *   and `strew_last_error()` says why.
 * - Every function may be called from any thread. None keeps a pointer to a struct that it is
 *   given. A pointer may be null only where its comment says so.
 * - An enum is an `int32_t`, and 0 means "not set".
 * - A struct that begins with `struct_size` may grow. Set that field to the struct's `sizeof` and
 *   all that you do not use to zero. A program then runs on any later library, and on an earlier
 *   one too unless it sets a field that the library lacks, which is an error. No other struct ever
 *   changes. Enums may gain numbers, so take any status but `STREW_OK` for a failure.
 */
#ifndef STREW_STREW_H
#define STREW_STREW_H

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(STREW_EXPORTS)
#define STREW_C_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define STREW_C_API __attribute__((visibility("default")))
#else
#define STREW_C_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-*): this is C. */

/* ---- Errors ---------------------------------------------------------------------------------- */

typedef int32_t strew_status;
enum {
  STREW_OK = 0,
  STREW_ERROR_INDEX = 1,   /* an index value */
  STREW_ERROR_TYPE = 2,    /* a dtype, or an op on it */
  STREW_ERROR_VALUE = 3,   /* a null argument, a shape, an axis, an option, a short workspace */
  STREW_ERROR_MEMORY = 4,  /* an allocation failed */
  STREW_ERROR_DEVICE = 5,  /* a GPU reported a failure */
  STREW_ERROR_INTERNAL = 6 /* anything else */
};

/** The message of this thread's latest failure, or "" if it has had none. It stays valid until the
 * thread fails again or ends; a call that succeeds does not clear it. */
STREW_C_API const char* strew_last_error(void);

/* ---- Tensors --------------------------------------------------------------------------------- */

#define STREW_MAX_RANK 16

/** DLPack's numbers. Pinned memory counts as the CPU's, and managed memory as its GPU's. */
typedef int32_t strew_device_type;
enum {
  STREW_DEVICE_CPU = 1,
  STREW_DEVICE_CUDA = 2,
  STREW_DEVICE_CUDA_HOST = 3,
  STREW_DEVICE_CUDA_MANAGED = 13
};

typedef struct strew_device {
  strew_device_type type;
  int32_t id;
} strew_device;

/** DLPack's numbers. Its other 8-bit floats are taken as opaque bytes. */
enum {
  STREW_CODE_INT = 0,
  STREW_CODE_UINT = 1,
  STREW_CODE_FLOAT = 2,
  STREW_CODE_OPAQUE = 3, /* any type of 8, 16, 32, 64 or 128 bits, to set and gather */
  STREW_CODE_BFLOAT = 4,
  STREW_CODE_COMPLEX = 5,
  STREW_CODE_BOOL = 6,
  STREW_CODE_FLOAT8_E4M3FN = 10,
  STREW_CODE_FLOAT8_E5M2 = 12,
  STREW_CODE_TIME = 128 /* strew's own: int64 ticks, of which the lowest is NaT and acts as NaN */
};

typedef struct strew_dtype {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes; /* always 1 */
} strew_dtype;

/** Memory that the caller owns. It has the layout of DLPack's `DLTensor`, so a pointer to one of
 * those may be cast to it. */
typedef struct strew_tensor {
  void* data; /* may be null if there are no elements */
  strew_device device;
  int32_t ndim;
  strew_dtype dtype;
  const int64_t* shape;   /* may be null if `ndim` is 0 */
  const int64_t* strides; /* in elements, of any sign; null for dense and row-major */
  uint64_t byte_offset;   /* from `data` to the element whose coordinates are all zero */
} strew_tensor;

static inline strew_dtype strew_make_dtype(uint8_t code, uint8_t bits) {
  const strew_dtype dtype = {code, bits, 1};
  return dtype;
}

#define STREW_BOOL strew_make_dtype(STREW_CODE_BOOL, 8)
#define STREW_INT8 strew_make_dtype(STREW_CODE_INT, 8)
#define STREW_INT16 strew_make_dtype(STREW_CODE_INT, 16)
#define STREW_INT32 strew_make_dtype(STREW_CODE_INT, 32)
#define STREW_INT64 strew_make_dtype(STREW_CODE_INT, 64)
#define STREW_UINT8 strew_make_dtype(STREW_CODE_UINT, 8)
#define STREW_UINT16 strew_make_dtype(STREW_CODE_UINT, 16)
#define STREW_UINT32 strew_make_dtype(STREW_CODE_UINT, 32)
#define STREW_UINT64 strew_make_dtype(STREW_CODE_UINT, 64)
#define STREW_FLOAT8_E4M3FN strew_make_dtype(STREW_CODE_FLOAT8_E4M3FN, 8)
#define STREW_FLOAT8_E5M2 strew_make_dtype(STREW_CODE_FLOAT8_E5M2, 8)
#define STREW_BFLOAT16 strew_make_dtype(STREW_CODE_BFLOAT, 16)
#define STREW_FLOAT16 strew_make_dtype(STREW_CODE_FLOAT, 16)
#define STREW_FLOAT32 strew_make_dtype(STREW_CODE_FLOAT, 32)
#define STREW_FLOAT64 strew_make_dtype(STREW_CODE_FLOAT, 64)
#define STREW_COMPLEX64 strew_make_dtype(STREW_CODE_COMPLEX, 64)
#define STREW_COMPLEX128 strew_make_dtype(STREW_CODE_COMPLEX, 128)
#define STREW_TIME64 strew_make_dtype(STREW_CODE_TIME, 64)

/** A dense, row-major tensor on the CPU. It refers to `shape` and does not copy it. */
static inline strew_tensor strew_make_tensor(const void* data, strew_dtype dtype, int32_t ndim,
                                             const int64_t* shape) {
  const strew_tensor tensor = {
      (void*)(uintptr_t)data, {STREW_DEVICE_CPU, 0}, ndim, dtype, shape, NULL, 0};
  return tensor;
}

typedef struct strew_shape {
  int32_t ndim;
  int64_t extents[STREW_MAX_RANK];
} strew_shape;

/* ---- Options --------------------------------------------------------------------------------- */

/** How an update combines with the element it reaches. There is no default. */
typedef int32_t strew_op;
enum {
  STREW_OP_SET = 1,
  STREW_OP_ADD = 2,
  STREW_OP_SUB = 3,
  STREW_OP_MUL = 4,
  STREW_OP_DIV = 5,
  STREW_OP_MIN = 6,
  STREW_OP_MAX = 7,
  STREW_OP_MEAN = 8,
  STREW_OP_AND = 9,
  STREW_OP_OR = 10,
  STREW_OP_XOR = 11,
  /* For segments alone. */
  STREW_OP_FIRST = 12,
  STREW_OP_COUNT = 13,
  STREW_OP_VAR = 14,
  STREW_OP_STD = 15,
  STREW_OP_LOGSUMEXP = 16,
  STREW_OP_ARGMIN = 17,
  STREW_OP_ARGMAX = 18,
  /* Other spellings. */
  STREW_OP_SUM = STREW_OP_ADD,
  STREW_OP_PROD = STREW_OP_MUL,
  STREW_OP_LAST = STREW_OP_SET
};

/** What a negative index means. It is applied before `strew_bounds`, to each component. */
typedef int32_t strew_negative;
enum {
  STREW_NEGATIVE_FROM_END = 1,    /* add the axis's extent, once (the default) */
  STREW_NEGATIVE_DROP = 2,        /* padding: skip the whole update */
  STREW_NEGATIVE_OUT_OF_RANGE = 3 /* leave it to `bounds` (the default for caches and segments) */
};

/** What happens to a window that does not lie inside its axis. */
typedef int32_t strew_bounds;
enum {
  STREW_BOUNDS_ERROR = 1,   /* refuse the call (the default) */
  STREW_BOUNDS_DROP = 2,    /* skip the whole window */
  STREW_BOUNDS_CLAMP = 3,   /* move the window inside */
  STREW_BOUNDS_CROP = 4,    /* skip the elements outside */
  STREW_BOUNDS_PERIODIC = 5 /* take each element's coordinate modulo the extent */
};

/** What holds a float element's running value. A named type must be its own or the next wider; a
 * mean also takes float64 for 16-bit floats. The default is double precision for the sum inside a
 * mean or a softmax, and otherwise float32 for 16-bit floats and its own type for any other. */
typedef int32_t strew_accumulator;
enum {
  STREW_ACCUMULATOR_AUTO = 1,    /* the default */
  STREW_ACCUMULATOR_ELEMENT = 2, /* round at every update */
  STREW_ACCUMULATOR_FLOAT16 = 3,
  STREW_ACCUMULATOR_BFLOAT16 = 4,
  STREW_ACCUMULATOR_FLOAT32 = 5,
  STREW_ACCUMULATOR_FLOAT64 = 6,
  STREW_ACCUMULATOR_COMPLEX64 = 7,
  STREW_ACCUMULATOR_COMPLEX128 = 8,
  STREW_ACCUMULATOR_EXACT = 9 /* add, sub and mean on the CPU: the exact result, rounded once */
};

/** What becomes of an update that is NaN. */
typedef int32_t strew_nan;
enum {
  STREW_NAN_PROPAGATE = 1, /* it takes part, and wins in `min` and `max` (the default) */
  STREW_NAN_SKIP = 2       /* it takes no part in any op, and is not counted; one in `x` stays */
};

/** Not set: the tuned code for the tensors' device. */
typedef int32_t strew_backend;
enum { STREW_BACKEND_REFERENCE = 1 /* the serial loop that defines every result; slow */ };

typedef void (*strew_task)(void* context, int32_t index);

/** Calls `task(context, i)` once for each i below `count`, and returns when all have returned.
 * Tasks never wait for each other, so any order on any threads is right. It must not throw. */
typedef void (*strew_parallel_for)(void* pool, int32_t count, strew_task task, void* context);

/** Zero is every field's default, and a null pointer to options stands for all the defaults. An
 * option that cannot affect the call is ignored. */
typedef struct strew_options {
  size_t struct_size;

  strew_negative negative;
  strew_bounds bounds;
  strew_accumulator accumulator;
  strew_nan nan;
  /** 1: an element's first update replaces its old value. Not for `sub` and `div`. */
  int32_t exclude_self;
  strew_backend backend;
  /** What a gather gives for skipped elements, and an empty segment: one element of the type of `x`
   * or `data`, in host memory. */
  const void* fill_value;

  /** An upper limit, which may exceed the cores. The default is `strew_get_num_threads()`. */
  int64_t threads;
  /** Runs the call on the caller's threads, at most `threads` tasks at a time; strew starts none.
   * `pool` is its first argument, and must outlive an executor that is prepared with it. */
  strew_parallel_for parallel_for;
  void* pool;
  /** The most scratch memory to take, in bytes, apart from copies of inputs that overlap the
   * output. The default is 1 GiB. */
  size_t scratch_limit;
  /** The `cudaStream_t` for tensors on a GPU. */
  void* stream;
  /** A word in the tensors' GPU memory that takes the place of index errors, so that a call never
   * waits for the GPU. A refused index sets it to 1, and while it is not 0 no call that is given it
   * writes anything. The caller clears it. Ignored on the CPU. */
  int32_t* index_status;

  /** 1: in `strew_gather_scatter`, the zeros that the result starts from take part in every op, and
   * not only in `add`, `sub` and `div`. */
  int64_t include_zeros;

  /** For the segment functions: the axis of `data` at which the shape of `ids` begins. A request
   * may give it as its `axis` instead. */
  int64_t segment_axis;
  /** `var` and `std` divide by the number of values less this. */
  int64_t ddof;
} strew_options;

/* ---- Windows and keys ------------------------------------------------------------------------ */

typedef struct strew_list {
  const int64_t* items; /* may be null if `size` is 0 */
  size_t size;
} strew_list;

/** StableHLO's scatter dimension numbers. */
typedef struct strew_scatter_dims {
  size_t struct_size;
  strew_list update_window_dims;
  strew_list inserted_window_dims;
  strew_list scatter_dims_to_operand_dims;
  int64_t index_vector_dim;
  strew_list input_batching_dims;
  strew_list scatter_indices_batching_dims;
} strew_scatter_dims;

/** StableHLO's gather dimension numbers. */
typedef struct strew_gather_dims {
  size_t struct_size;
  strew_list offset_dims;
  strew_list collapsed_slice_dims;
  strew_list start_index_map;
  int64_t index_vector_dim;
  strew_list operand_batching_dims;
  strew_list start_indices_batching_dims;
} strew_gather_dims;

typedef int32_t strew_key_kind;
enum {
  STREW_KEY_INDEX = 1, /* an integer tensor; a single integer is a 0-d one */
  STREW_KEY_SLICE = 2, /* `start:stop:step`, by Python's rules */
  STREW_KEY_NEW_AXIS = 3,
  STREW_KEY_ELLIPSIS = 4,
  STREW_KEY_TRUE = 5,
  STREW_KEY_FALSE = 6
};

/** Python's `None`: as a slice's start, stop or step, or as a number of segments. */
#define STREW_NONE INT64_MIN

/** One entry of a NumPy-style key such as `x[rows, 2:, ..., None]`. */
typedef struct strew_key_part {
  strew_key_kind kind;
  const strew_tensor* index;
  /* For a slice. These are Python's numbers, so an omitted one is `STREW_NONE`, not 0. */
  int64_t start;
  int64_t stop;
  int64_t step;
} strew_key_part;

/* ---- Any operator, by name ------------------------------------------------------------------- */

/** One call of any operator. Fields that the operator does not use are ignored. */
typedef struct strew_request {
  size_t struct_size;
  /** One of `strew_operator_name()`, such as "scatter_nd" or "onnx.scatter_nd". */
  const char* name;

  /** A scatter's `out` has the shape of `x`, and may be `x` itself. An input that overlaps `out` is
   * read as it was before the call. */
  const strew_tensor* out;
  const strew_tensor* x;
  const strew_tensor* indices;
  const strew_tensor* updates;
  /** May stay unset where the operator has only one. */
  strew_op op;

  /** Slices, elements, cache and paged forms, and strew's own segment functions. */
  int32_t axis;
  /** nd form: the leading axes that `x` and `indices` share. */
  int32_t batch_dims;
  /** Key form, in place of `indices`. */
  int32_t key_size;
  const strew_key_part* key;
  /** Windows form: the one for the operator's direction. */
  const strew_scatter_dims* scatter_dims;
  const strew_gather_dims* gather_dims;
  /** A gather's window: one extent per axis of `x` (windows form), or the length (cache form). */
  strew_list slice_sizes;

  /** A dialect's own attribute, such as JAX's `mode`; may be null. An option that it would
   * overrule is refused. */
  const char* mode;
  /** May be null. */
  const strew_options* options;

  /** For "gather_scatter", whose `indices` is the target index. `weights` may be null. Its result
   * may have any length; `strew_result_shape` gives the target plan's size, or else that of `x`.
   * "gather_dot" takes `a` and its index as `x` and `source_index`, and `b` and its index as
   * `weights` and `indices`. */
  const strew_tensor* source_index;
  const strew_tensor* weights;

  /** The number of segments; may be null. An operator that reduces segments takes its data as
   * `updates`, with a null `x`, and the others, such as "segment_softmax", take theirs as `x`.
   * For a fold, `x` may instead hold the value of an empty segment, in the shape of `out`. */
  const int64_t* size;
  /** The second result of an "/arg" variant; may be null. */
  const strew_tensor* positions;
  /** For "torch_scatter.scatter_log_softmax"; null is 0. */
  const double* eps;
  /** For "jax.segment/buckets". */
  int64_t bucket_size;

  /** For the caches and "ascend.quant_scatter": makes `x` a quantised cache; may be null. */
  const strew_tensor* scale;
  /** For "ascend.quant_scatter"; may be null. */
  const strew_tensor* zero_point;
} strew_request;

/** The name of operator `index`, counting from 0, or null past the last. The order may change. */
STREW_C_API const char* strew_operator_name(size_t index);

/** Checks the request and carries it out. */
STREW_C_API strew_status strew_run(const strew_request* request);

/** The shape that `request->out` must have. `out` and every tensor's `data` may be null,
 * but for an index whose segments have to be counted. */
STREW_C_API strew_status strew_result_shape(const strew_request* request, strew_shape* shape);

/* ---- Two phases ------------------------------------------------------------------------------ */

/** A checked and planned call, bound to its tensors' addresses. It may run any number of times,
 * from one thread at a time, and sees what the tensors hold at each run. C++ names it `Call`. */
typedef struct strew_executor strew_executor;

/** The first phase: reads only shapes, types and addresses, and starts the threads that the call
 * will need. On failure, `*workspace_size` is 0 and `*executor` is null. */
STREW_C_API strew_status strew_prepare(const strew_request* request, size_t* workspace_size,
                                       strew_executor** executor);

/** The same for several requests as one, such as the keys and values of a cache: every input is
 * read as it was before any of them, and if one is refused none has written. */
STREW_C_API strew_status strew_prepare_all(const strew_request* const* requests, size_t count,
                                           size_t* workspace_size, strew_executor** executor);

/** The second phase: checks the index values and does the work. It allocates nothing, unless it
 * fails or runs `STREW_BACKEND_REFERENCE`. Temporary tensors come from the workspace too.
 *
 * `workspace` lives on the tensors' device, needs no alignment, overlaps no tensor, holds nothing
 * between runs, and may be null if the first phase asked for 0 bytes. `stream`, unless null, stands
 * in for the options' own. */
STREW_C_API strew_status strew_execute(void* workspace, size_t workspace_size,
                                       strew_executor* executor, void* stream);

/** Every executor needs this, whether or not it has run. Null is ignored. */
STREW_C_API void strew_destroy_executor(strew_executor* executor);

/** What a call would do. The strings are for people, and live as long as the executor. */
typedef struct strew_explanation {
  size_t struct_size;

  const char* name;
  const char* form;
  const char* op; /* "" for a gather */
  const char* negative;
  const char* bounds;
  const char* accumulator;

  int64_t x_elements;
  int64_t x_strides[STREW_MAX_RANK]; /* row-major, in elements; 0 past the rank */
  int64_t steps;                     /* index positions */
  int64_t index_depth;               /* components in each index tuple */
  int64_t window_elements;           /* elements that one step addresses */
  int64_t skipped;                   /* steps that are skipped whole */
  int64_t out_of_range;              /* steps out of range, whatever `bounds` then does */

  const char* backend;
  const char* strategy;
  const char* kernel;
  const char* isa;
  int64_t threads;
  int64_t row_elements; /* elements per kernel row, once axes are merged */
  size_t scratch_bytes;
} strew_explanation;

/** Describes the executor's first request. Reads the indices, and fails where `strew_execute`
 * would. Set `explanation->struct_size` first. */
STREW_C_API strew_status strew_explain(strew_executor* executor, strew_explanation* explanation);

/* ---- Scatters -------------------------------------------------------------------------------- */

/* Each gives the bits of one serial loop: copy `x` to `out`, visit the index positions in row-major
 * order, and combine one whole window before the next. `options` may be null. */

/** Folds slice i of `updates` into slice `index[i]` of `x` along `axis`. `index` has any rank, and
 * `updates` broadcasts to the shape of `x` with `axis` replaced by the shape of `index`. */
STREW_C_API strew_status strew_scatter(const strew_tensor* out, const strew_tensor* x,
                                       const strew_tensor* index, const strew_tensor* updates,
                                       strew_op op, int32_t axis, const strew_options* options);

/** Folds `updates[i]` into `x[indices[i, 0], ..., indices[i, K - 1]]`. `indices` is [..., K], and
 * `updates` broadcasts to `indices.shape[:-1] + x.shape[K:]`. */
STREW_C_API strew_status strew_scatter_nd(const strew_tensor* out, const strew_tensor* x,
                                          const strew_tensor* indices, const strew_tensor* updates,
                                          strew_op op, const strew_options* options);

/** Folds `updates[p]` into the element at p with its coordinate on `axis` replaced by `index[p]`.
 * `index` has the rank of `x` and is no larger on the other axes; `updates` broadcasts to it. */
STREW_C_API strew_status strew_scatter_elements(const strew_tensor* out, const strew_tensor* x,
                                                const strew_tensor* index,
                                                const strew_tensor* updates, strew_op op,
                                                int32_t axis, const strew_options* options);

/** StableHLO's scatter: `updates` gives the extent of the windows, which may overlap in part. */
STREW_C_API strew_status strew_scatter_windows(const strew_tensor* out, const strew_tensor* x,
                                               const strew_tensor* indices,
                                               const strew_tensor* updates, strew_op op,
                                               const strew_scatter_dims* dims,
                                               const strew_options* options);

/** Folds `updates` into `x[key]`, by NumPy's rules for keys. `updates` broadcasts to that shape. */
STREW_C_API strew_status strew_scatter_at(const strew_tensor* out, const strew_tensor* x,
                                          const strew_key_part* key, int32_t key_size,
                                          const strew_tensor* updates, strew_op op,
                                          const strew_options* options);

/** Writes batch entry i of `updates` into `cache` from position `starts[i]` on `axis`, in place.
 * `starts` is a scalar for every entry, [n], or [n, 2] rows of batch entry and start. */
STREW_C_API strew_status strew_update_cache(const strew_tensor* cache, const strew_tensor* starts,
                                            const strew_tensor* updates, int32_t axis,
                                            const strew_options* options);

/* ---- Gathers --------------------------------------------------------------------------------- */

/* Each reads into `out` the elements that the scatter of the same name writes, and gives the
 * options' `fill_value`, or zero, for those that a policy skips. `options` may be null. */

STREW_C_API strew_status strew_gather(const strew_tensor* out, const strew_tensor* x,
                                      const strew_tensor* index, int32_t axis,
                                      const strew_options* options);

STREW_C_API strew_status strew_gather_nd(const strew_tensor* out, const strew_tensor* x,
                                         const strew_tensor* indices, const strew_options* options);

STREW_C_API strew_status strew_gather_elements(const strew_tensor* out, const strew_tensor* x,
                                               const strew_tensor* index, int32_t axis,
                                               const strew_options* options);

/** `slice_sizes` has one extent for each axis of `x`. */
STREW_C_API strew_status strew_gather_windows(const strew_tensor* out, const strew_tensor* x,
                                              const strew_tensor* indices,
                                              const strew_gather_dims* dims, strew_list slice_sizes,
                                              const strew_options* options);

STREW_C_API strew_status strew_gather_at(const strew_tensor* out, const strew_tensor* x,
                                         const strew_key_part* key, int32_t key_size,
                                         const strew_options* options);

/** Reads `length` positions on `axis` for each start; a scalar start serves the whole batch. */
STREW_C_API strew_status strew_read_cache(const strew_tensor* out, const strew_tensor* cache,
                                          const strew_tensor* starts, int64_t length, int32_t axis,
                                          const strew_options* options);

/* ---- Paged and quantised caches -------------------------------------------------------------- */

/* In a paged cache, axis 0 is the page and `axis` the position in it. Slot s is position
 * `s % page size` of page `s / page size`. A negative slot is refused unless the options say
 * otherwise.
 *
 * A cache with a scale is int8 or an 8-bit float. A write stores `updates / scale`, worked out in
 * float32, rounded to nearest even and saturated; NaN stays NaN, but is 0 in int8. A read gives
 * `cache * scale` in float32, rounded to the float type of `out`. The scale is float32 or narrower,
 * and broadcasts to the updates or to `out`. A 0-d one may be on the host whatever the cache's
 * device. One on the host is refused unless it is positive and finite.
 *
 * The writes take `count` caches, such as keys and values, each with its updates and its scale. If
 * one is refused, none is written. `scales`, `scale` and `options` may be null. */

/** Writes `updates[c][i]` to slot `slots[i]` of `caches[c]`. Each of `updates` broadcasts to the
 * shape of `slots` followed by its cache's other axes. The last writer of a slot wins. */
STREW_C_API strew_status strew_update_paged_cache(size_t count, const strew_tensor* const* caches,
                                                  const strew_tensor* slots,
                                                  const strew_tensor* const* updates,
                                                  const strew_tensor* const* scales, int32_t axis,
                                                  const strew_options* options);

/** `out` has the shape of `slots` followed by the cache's other axes. */
STREW_C_API strew_status strew_read_paged_cache(const strew_tensor* out, const strew_tensor* cache,
                                                const strew_tensor* slots,
                                                const strew_tensor* scale, int32_t axis,
                                                const strew_options* options);

/** `strew_update_cache`, for several caches and with scales. */
STREW_C_API strew_status strew_update_scaled_cache(size_t count, const strew_tensor* const* caches,
                                                   const strew_tensor* starts,
                                                   const strew_tensor* const* updates,
                                                   const strew_tensor* const* scales, int32_t axis,
                                                   const strew_options* options);

/** `strew_read_cache`, with a scale. */
STREW_C_API strew_status strew_read_scaled_cache(const strew_tensor* out, const strew_tensor* cache,
                                                 const strew_tensor* starts, int64_t length,
                                                 const strew_tensor* scale, int32_t axis,
                                                 const strew_options* options);

/* ---- Plans and message passing --------------------------------------------------------------- */

/** An index whose work is done once: copied, checked, and grouped by destination. It changes no
 * result, lives on its index's device, and is immutable, so any threads may share it. */
typedef struct strew_plan strew_plan;

/** Plans `index` for an axis of extent `size`, under the options' `negative` and `bounds`. A call
 * that asks for others, or whose axis has another extent, is refused. If `negative` is not set,
 * each call follows its own. `options` may be null. On failure, `*plan` is null. */
STREW_C_API strew_status strew_create_plan(const strew_tensor* index, int64_t size,
                                           const strew_options* options, strew_plan** plan);

/** The same for the nd form: `indices` is [..., K], and `size` holds the K extents. */
STREW_C_API strew_status strew_create_nd_plan(const strew_tensor* indices, strew_list size,
                                              const strew_options* options, strew_plan** plan);

/** The plan of segments given by where they start, as the rows of a CSR matrix are: [0, 2, 2, 3]
 * stands for the int64 ids [0, 0, 2] and a size of 3. `offsets` start at 0 and never fall. */
STREW_C_API strew_status strew_create_plan_from_offsets(const strew_tensor* offsets,
                                                        const strew_options* options,
                                                        strew_plan** plan);

/** Plans both ends of a graph's edges, which are 1-D and equally long. Each is an ordinary plan,
 * to be destroyed by itself, but a call that gets both, in either direction, walks the graph as a
 * CSR matrix. Their memory is released with the second. On failure, both are null. */
STREW_C_API strew_status strew_create_edge_plans(const strew_tensor* source_index,
                                                 const strew_tensor* target_index,
                                                 int64_t source_size, int64_t target_size,
                                                 const strew_options* options, strew_plan** sources,
                                                 strew_plan** targets);

/** What to pass for any call's index, unchanged; it lives as long as the plan. It has the index's
 * shape and dtype, but its `data` and `device` mean something only to strew. Null gives null. */
STREW_C_API const strew_tensor* strew_plan_index(const strew_plan* plan);

/** An executor that was prepared with the plan stays valid. Null is ignored. */
STREW_C_API void strew_destroy_plan(strew_plan* plan);

/** Folds `x[source_index[i]] * weights[i]` into `out[target_index[i]]`, without building those
 * messages. A row without any is as an empty segment is, and an edge with either end skipped takes
 * no part. The indices are 1-D and equally long, and `out` differs from `x` only on axis 0.
 * `weights` has the leading axes of the messages, such as [E] or [E, H] for `x` [N, H, D], and the
 * dtype of `x`, or float32 beside a 16-bit float. `weights` and `options` may be null. */
STREW_C_API strew_status strew_gather_scatter(const strew_tensor* out, const strew_tensor* x,
                                              const strew_tensor* source_index,
                                              const strew_tensor* target_index, strew_op op,
                                              const strew_tensor* weights,
                                              const strew_options* options);

/** Writes to `out[e, ...]` the sum over k of `a[a_index[e], ..., k] * b[b_index[e], ..., k]`, in
 * the order that `strew::gather_dot` documents, or 0 if either end is skipped. `options` may be
 * null. */
STREW_C_API strew_status strew_gather_dot(const strew_tensor* out, const strew_tensor* a,
                                          const strew_tensor* a_index, const strew_tensor* b,
                                          const strew_tensor* b_index,
                                          const strew_options* options);

/* ---- Segments -------------------------------------------------------------------------------- */

/* From the options' `segment_axis` on, the shape of `data` begins with that of `ids`, which puts
 * each slice of it into a segment. Ids need not be sorted. A `num_segments` of `STREW_NONE` stands
 * for the largest id plus 1. `options` may be null. */

/** The shape of a result with one slice per segment. It reads `ids` unless `num_segments` is given,
 * and never reads `data`, so those addresses may be null. */
STREW_C_API strew_status strew_segment_shape(const strew_tensor* data, const strew_tensor* ids,
                                             int64_t num_segments, const strew_options* options,
                                             strew_shape* shape);

/** Folds each segment's slices, in order, into its slice of `out`. Not for `sub` or `div`.
 *
 * For `count`, `argmin` and `argmax`, `out` is int64. Otherwise `data` is converted to the type of
 * `out`, which may be of its kind or a later one among bool, integers, floats and complex numbers.
 * That type must hold every value of the data's, except that integers may be summed or multiplied
 * in any integer type, and any arithmetic on them may be in float32 or wider.
 * An empty segment gives the options' `fill_value`, in the type of `out`. By default that is 0, but
 * 1 for `mul`, all bits set for `and`, -inf for `logsumexp`, -1 for a position and NaT for a time.
 */
STREW_C_API strew_status strew_segment_reduce(const strew_tensor* out, const strew_tensor* data,
                                              const strew_tensor* ids, strew_op op,
                                              const strew_options* options);

/** One of several results of a reduction. */
typedef struct strew_segment_result {
  const strew_tensor* out;
  strew_op op;
  /** One element of the type of `out`, in host memory; may be null. */
  const void* fill_value;
} strew_segment_result;

/** Several ops over one grouping, each with the bits of its own call. No two outputs may overlap.
 * Since their types may differ, the options may have no `fill_value`. */
STREW_C_API strew_status strew_segment_reduce_many(const strew_segment_result* results,
                                                   size_t count, const strew_tensor* data,
                                                   const strew_tensor* ids,
                                                   const strew_options* options);

/** Where each segment first has its greatest value, as a row-major position in `ids`, or -1 if it
 * is empty. `out` is int64. */
STREW_C_API strew_status strew_segment_argmax(const strew_tensor* out, const strew_tensor* data,
                                              const strew_tensor* ids,
                                              const strew_options* options);

STREW_C_API strew_status strew_segment_argmin(const strew_tensor* out, const strew_tensor* data,
                                              const strew_tensor* ids,
                                              const strew_options* options);

/** The softmax of `data` within each segment; `out` has the shape and dtype of `data`. */
STREW_C_API strew_status strew_segment_softmax(const strew_tensor* out, const strew_tensor* data,
                                               const strew_tensor* ids, int64_t num_segments,
                                               const strew_options* options);

STREW_C_API strew_status strew_segment_log_softmax(const strew_tensor* out,
                                                   const strew_tensor* data,
                                                   const strew_tensor* ids, int64_t num_segments,
                                                   const strew_options* options);

/** The distinct values among some ids, and each id's rank among them. It may outlive the ids. */
typedef struct strew_unique_ids strew_unique_ids;

/** On failure, `*count` is 0 and `*found` is null. */
STREW_C_API strew_status strew_find_unique_ids(const strew_tensor* ids, int64_t num_segments,
                                               const strew_options* options, int64_t* count,
                                               strew_unique_ids** found);

/** Writes the distinct ids in ascending order, and the sum of each one's slices of `data`. Both
 * outputs have `count` entries on their first axis. `data` is converted as for a reduction. */
STREW_C_API strew_status strew_coalesce(const strew_tensor* unique_ids, const strew_tensor* sums,
                                        const strew_tensor* data, const strew_unique_ids* found,
                                        const strew_options* options);

/** Null is ignored. */
STREW_C_API void strew_destroy_unique_ids(strew_unique_ids* found);

/* The first phases of the same functions; `strew_execute` is the second. `num_segments` must be
 * given, unless `ids` is a plan. */

STREW_C_API strew_status strew_prepare_segment_reduce(
    const strew_tensor* out, const strew_tensor* data, const strew_tensor* ids, strew_op op,
    const strew_options* options, size_t* workspace_size, strew_executor** executor);

STREW_C_API strew_status strew_prepare_segment_reduce_many(const strew_segment_result* results,
                                                           size_t count, const strew_tensor* data,
                                                           const strew_tensor* ids,
                                                           const strew_options* options,
                                                           size_t* workspace_size,
                                                           strew_executor** executor);

STREW_C_API strew_status strew_prepare_segment_argmax(
    const strew_tensor* out, const strew_tensor* data, const strew_tensor* ids,
    const strew_options* options, size_t* workspace_size, strew_executor** executor);

STREW_C_API strew_status strew_prepare_segment_argmin(
    const strew_tensor* out, const strew_tensor* data, const strew_tensor* ids,
    const strew_options* options, size_t* workspace_size, strew_executor** executor);

STREW_C_API strew_status strew_prepare_segment_softmax(
    const strew_tensor* out, const strew_tensor* data, const strew_tensor* ids,
    int64_t num_segments, const strew_options* options, size_t* workspace_size,
    strew_executor** executor);

STREW_C_API strew_status strew_prepare_segment_log_softmax(
    const strew_tensor* out, const strew_tensor* data, const strew_tensor* ids,
    int64_t num_segments, const strew_options* options, size_t* workspace_size,
    strew_executor** executor);

/** The executor keeps what it needs of `found`. */
STREW_C_API strew_status strew_prepare_coalesce(const strew_tensor* unique_ids,
                                                const strew_tensor* sums, const strew_tensor* data,
                                                const strew_unique_ids* found,
                                                const strew_options* options,
                                                size_t* workspace_size, strew_executor** executor);

/* ---- Ascend ---------------------------------------------------------------------------------- */

/* The arguments are in the original's order. A `prepare` function stands for `GetWorkspaceSize`,
 * and `strew_execute` is the second phase of both. */

/** `Scatter`, the in-place KV-cache update. Unlike the original it refuses a bad offset before
 * writing, and overlapping windows always give the last writer. */
STREW_C_API strew_status strew_ascend_scatter(const strew_tensor* data, const strew_tensor* indices,
                                              const strew_tensor* updates, int64_t axis);

STREW_C_API strew_status strew_ascend_prepare_scatter(const strew_tensor* data,
                                                      const strew_tensor* indices,
                                                      const strew_tensor* updates, int64_t axis,
                                                      size_t* workspace_size,
                                                      strew_executor** executor);

/** `TensorScatterSub`: `y` is `x` less the slices of `updates`, taken in order and rounded each
 * time. A tuple with any component out of range is skipped. To test only the tuple's
 * flat offset, request "ascend.tensor_scatter_sub" with the mode "flat_bounds". */
STREW_C_API strew_status strew_ascend_tensor_scatter_sub(const strew_tensor* x,
                                                         const strew_tensor* indices,
                                                         const strew_tensor* updates,
                                                         const strew_tensor* y);

STREW_C_API strew_status strew_ascend_prepare_tensor_scatter_sub(
    const strew_tensor* x, const strew_tensor* indices, const strew_tensor* updates,
    const strew_tensor* y, size_t* workspace_size, strew_executor** executor);

#define STREW_UNKNOWN_EXTENT (-1)
/** The only extent of a shape whose rank is unknown. */
#define STREW_UNKNOWN_RANK (-2)

/** The shape of `y`. With a null `updates` this makes the checks of the original's shape inference;
 * otherwise those of its tiling too. */
STREW_C_API strew_status strew_ascend_infer_tensor_scatter_sub(const strew_shape* x,
                                                               const strew_shape* indices,
                                                               const strew_shape* updates,
                                                               strew_shape* y);

/* ---- JAX ------------------------------------------------------------------------------------- */

/* `mode` is "promise_in_bounds", "clip", "drop", "fill" or null. `options` may be null; in it,
 * `STREW_NEGATIVE_OUT_OF_RANGE` stands for `wrap_negative_indices=False`. */

/** `x.at[key].set(updates)` and its kin. Negative indices count from the end, updates out of range
 * are dropped, and 16-bit floats are rounded at every update. */
STREW_C_API strew_status strew_jax_at_update(const strew_tensor* out, const strew_tensor* x,
                                             const strew_key_part* key, int32_t key_size,
                                             const strew_tensor* updates, strew_op op,
                                             const char* mode, const strew_options* options);

/** `x.at[key].get()`, which clamps by default. */
STREW_C_API strew_status strew_jax_at_get(const strew_tensor* out, const strew_tensor* x,
                                          const strew_key_part* key, int32_t key_size,
                                          const char* mode, const strew_options* options);

/* ---- tenferro -------------------------------------------------------------------------------- */

/** tenferro's scatter: it only adds, clamps every window inside, and visits the index positions
 * column-major. It refuses bool, and takes float indices that hold whole numbers. */
STREW_C_API strew_status strew_tenferro_scatter(const strew_tensor* out,
                                                const strew_tensor* operand,
                                                const strew_tensor* indices,
                                                const strew_tensor* updates,
                                                const strew_scatter_dims* config);

/** tenferro's gather, which clamps in the same way. */
STREW_C_API strew_status strew_tenferro_gather(const strew_tensor* out, const strew_tensor* operand,
                                               const strew_tensor* indices,
                                               const strew_gather_dims* config,
                                               strew_list slice_sizes);

/** The overwrite that tenferro lacks: JAX's `x.at[ids].set(updates)` for 1-D `ids` on axis 0. */
STREW_C_API strew_status strew_tenferro_set_at(const strew_tensor* out, const strew_tensor* x,
                                               const strew_tensor* ids,
                                               const strew_tensor* updates);

/* ---- The library ----------------------------------------------------------------------------- */

/** Such as "0.1.0". */
STREW_C_API const char* strew_version(void);

/** The name of this build's back end `index`, counting from 0, or null past the last. */
STREW_C_API const char* strew_backend_name(size_t index);

/** The default limit on a call's threads. It starts as `STREW_NUM_THREADS`, else `OMP_NUM_THREADS`,
 * else the number of cores that this process may use. */
STREW_C_API strew_status strew_get_num_threads(int32_t* threads);

/** `threads` must be positive. */
STREW_C_API strew_status strew_set_num_threads(int32_t threads);

/* NOLINTEND(modernize-*) */

#ifdef __cplusplus
}
#endif

#endif /* STREW_STREW_H */

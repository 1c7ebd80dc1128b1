#include "backends/cuda/kernels/fold/fold.cuh"

namespace strew::cuda {

template FoldKernels fold_kernels<Family::float16, true>(const Reduction&, bool);

}  // namespace strew::cuda

#include "backends/cuda/kernels/fold/fold.cuh"

namespace strew::cuda {

template FoldKernels fold_kernels<Family::integers, true>(const Reduction&, bool);

}  // namespace strew::cuda

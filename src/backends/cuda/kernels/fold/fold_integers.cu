#include "backends/cuda/kernels/fold/fold.cuh"

namespace strew::cuda {

template FoldKernels fold_kernels<Family::integers, false>(const Reduction&, bool);

}  // namespace strew::cuda

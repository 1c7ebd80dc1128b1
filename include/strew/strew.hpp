#pragma once

// The whole C++ interface. Later versions keep it source compatible, apart from what is declared in
// `detail/` or marked "Internal". Structs may gain fields, so initialise them by name.

#include "strew/cache.hpp"
#include "strew/call.hpp"
#include "strew/dialects/ascend.hpp"
#include "strew/dialects/jax.hpp"
#include "strew/dialects/numpy.hpp"
#include "strew/dialects/onnx.hpp"
#include "strew/dialects/stablehlo.hpp"
#include "strew/dialects/tenferro.hpp"
#include "strew/dialects/tensorflow.hpp"
#include "strew/dialects/torch.hpp"
#include "strew/dialects/torch_scatter.hpp"
#include "strew/error.hpp"
#include "strew/gather.hpp"
#include "strew/gather_scatter.hpp"
#include "strew/names.hpp"
#include "strew/plan.hpp"
#include "strew/routine.hpp"
#include "strew/runtime.hpp"
#include "strew/scatter.hpp"
#include "strew/segments.hpp"

#pragma once

#include <memory>
#include <span>

#include "runtime/program.hpp"

namespace strew {

/// The program of some requests, for one run on this thread: either in `made`, or one that the
/// thread keeps, which is valid until its next call of this function.
///
/// A decode loop or a `lax.scan` makes the same few small calls on other addresses again and again,
/// and planning each would cost more than running it. So each thread keeps the programs of its last
/// 16 native scatters and gathers on the CPU.
Program& recent_program(std::span<const Request> requests, std::unique_ptr<Program>& made);

}  // namespace strew

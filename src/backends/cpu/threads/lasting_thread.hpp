#pragma once

#include <functional>

namespace strew::cpu {

/// Starts a thread that runs until the process ends, and leaves signals to the host's threads.
/// Throws what `std::thread` does.
void start_lasting_thread(std::function<void()> body);

}  // namespace strew::cpu

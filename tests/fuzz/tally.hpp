#pragma once

#include <string>

namespace strew::fuzz {

/// Counts a case that reached `what`.
void tally(const std::string& what);

/// Prints the counts. After enough cases, it fails the process if an operator, a strategy or a kind
/// of refusal was never reached: a fuzzer that only met the argument checks would prove little.
void report_tally();

}  // namespace strew::fuzz

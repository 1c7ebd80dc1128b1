#include "tally.hpp"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <vector>

#include "strew/strew.h"

namespace strew::fuzz {
namespace {

constexpr long kCasesToReachEveryDialect = 10'000;
constexpr long kCasesToReachEveryOperator = 50'000;

std::map<std::string, long>& counts() {
  static auto* const counts = new std::map<std::string, long>;  // read while the process exits
  return *counts;
}

// Each is the beginning of something tallied.
std::vector<std::string> goals(long cases) {
  std::vector<std::string> goals{"refused an index",     "refused a type", "refused a value",
                                 "too large to run",     "with a plan",    "wrote: two requests",
                                 "wrote: strew_coalesce"};
  for (std::size_t i = 0; strew_operator_name(i) != nullptr; ++i) {
    const std::string name = strew_operator_name(i);
    const std::size_t dot = cases < kCasesToReachEveryOperator ? name.find('.') : name.npos;
    goals.push_back("wrote: " + (dot == name.npos ? name + '\n' : name.substr(0, dot + 1)));
  }
  for (const char* name : {"reduce\n", "reduce_many", "argmax", "argmin", "softmax", "log_softmax"})
    goals.push_back(std::string("wrote: strew_segment_") + name);
  for (const char* name : {"split", "scan", "partition", "sort", "last_writer", "planned", "merge"})
    goals.push_back(std::string("threaded: ") + name);
  for (const char* name : {"apply", "stream", "accumulate", "exact", "stages"})
    goals.push_back(std::string("kernel: ") + name);
  return goals;
}

}  // namespace

void tally(const std::string& what) { ++counts()[what + '\n']; }

void report_tally() {
  for (const auto& [what, count] : counts()) std::fprintf(stderr, "%8ld %s", count, what.c_str());
  const long cases = counts()["cases\n"];
  if (cases < kCasesToReachEveryDialect) return;
  bool reached_all = true;
  for (const std::string& goal : goals(cases)) {
    const auto next = counts().lower_bound(goal);
    if (next != counts().end() && next->first.starts_with(goal)) continue;
    std::fprintf(stderr, "no case reached %s\n", goal.c_str());
    reached_all = false;
  }
  if (!reached_all) std::_Exit(EXIT_FAILURE);
}

}  // namespace strew::fuzz

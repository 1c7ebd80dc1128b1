#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "core/backend.hpp"
#include "core/function_ref.hpp"

namespace strew {

/// A feed's messages, written out ahead of a scatter that has to test each element for NaN. Those
/// of a skipped source are NaN, so they take no part either.
class BuiltMessages {
 public:
  using Prepare = FunctionRef<std::unique_ptr<Job>(const Problem&)>;

  /// Takes the feed out of `scatter`, whose updates become the messages.
  BuiltMessages(Problem& scatter, Prepare prepare);

  [[nodiscard]] std::int64_t bytes() const;

  /// Writes the messages to `memory`. The sources must have been checked.
  void build(std::byte* memory, const Resources& resources);

 private:
  Problem& scatter_;
  std::shared_ptr<Feed> feed_;
  std::unique_ptr<Job> gather_job_;
  std::optional<Problem> product_;
  std::unique_ptr<Job> product_job_;
};

}  // namespace strew

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "choices.hpp"
#include "strew/strew.h"
#include "tensors.hpp"

namespace strew::fuzz {

/// One call of the C interface, which can be made on either back end by changing `options`.
struct Case {
  explicit Case(Choices& choices);

  /// Extents whose product is at most about `most`, apart from an extreme one now and then.
  Shape shape(int rank, double most);
  DType dtype(DTypeSet types);
  /// One that the op is defined on, mostly.
  DType dtype_for(strew_op op, DTypeSet types);

  Choices& choose;
  Tensors tensors;
  /// About how many updates the call should have.
  double elements;
  strew_options options{};

  /// What the tally counts it as.
  std::string name;
  /// The arguments other than tensors and options, for a failure's report.
  std::string details;
  /// Whether its results come from arithmetic.
  bool computes = true;
  /// False if it has so much work that only the first phase is made.
  bool is_small = true;
  std::function<strew_status()> run;
  std::function<strew_status(std::size_t* workspace_size, strew_executor** executor)> prepare;
};

/// Any row of the operator table, or now and then two as one call.
void make_requests(Case& test);

/// Any of the segment functions.
void make_segment_call(Case& test);

}  // namespace strew::fuzz

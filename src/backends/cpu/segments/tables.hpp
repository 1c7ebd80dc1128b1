#pragma once

#include "backends/cpu/segments/batch.hpp"
#include "base/function_ref.hpp"

namespace strew::cpu::segments {

/// Gives a table the identity, or if `is_first_copy` whatever the recipe has it start from.
void start_table(const Batch& batch, int number, bool is_first_copy = true);

/// Folds another copy of a table, whose order is free, into the batch's.
void merge_table(const Batch& batch, const States& other, int number);

/// Starts each of some tables, and folds every step into them.
using FillTables = FunctionRef<void(const TableList& tables)>;

/// Fills the tables phase by phase, and then writes the batch's part of each output, unless an id
/// is refused.
void reduce(const Batch& batch, FillTables fill);
/// The same on the calling thread.
void reduce(const Batch& batch);

}  // namespace strew::cpu::segments

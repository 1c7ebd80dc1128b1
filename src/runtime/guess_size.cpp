#include "runtime/guess_size.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "base/layout.hpp"

namespace strew {
namespace {

constexpr std::int64_t kLeastIds = 1 << 15;
// Beside wider rows, reading the ids twice costs little.
constexpr std::int64_t kWidestRow = 4;
constexpr std::int64_t kShortPiece = 256;
// Four pieces of uniform ids agree on a wrong maximum less than once in 200 times.
constexpr std::int64_t kPieces = 4;

bool refuses_ids_beyond(const Request& request) {
  const Operator& op_def = *request.row;
  const Bounds given = request.options.bounds;
  return op_def.form != Form::key && op_def.offsets_extent == nullptr &&
         (given == Bounds::unset ? op_def.bounds : given) == Bounds::error;
}

// A call on no data need not look at its ids.
bool is_mostly_ids(const View& ids, const View& data) {
  if (ids.rank() != 1 || ids.shape[0] < kLeastIds || ids.device != Device{} || ids.plan != nullptr)
    return false;
  const std::int64_t elements = element_count(data.shape);
  return elements > 0 && elements / kWidestRow <= ids.shape[0];
}

// The count of each of some pieces of the ids, of which the last ends with them.
std::array<std::int64_t, kPieces> count_pieces(const Request& request, std::int64_t length) {
  const View& ids = request.indices;
  Request piece = request;
  piece.indices.shape[0] = length;
  std::array<std::int64_t, kPieces> counts{};
  for (std::int64_t i = 0; i < kPieces; ++i) {
    piece.indices.data = select(ids, 0, (ids.shape[0] - length) * i / (kPieces - 1)).data;
    counts[i] = request.row->count(piece);
  }
  return counts;
}

}  // namespace

// The greatest id is the last of sorted ids, and comes up again and again among random ones.
std::optional<std::int64_t> guess_size(const Request& request, const View& data) {
  if (!refuses_ids_beyond(request) || !is_mostly_ids(request.indices, data)) return std::nullopt;
  const auto counts = count_pieces(request, kShortPiece);
  const std::int64_t most = std::ranges::max(counts);
  const bool ascend = std::ranges::adjacent_find(counts, std::greater_equal{}) == counts.end();
  if (ascend && count_pieces(request, 1).back() == most) return most;

  const std::int64_t longest = request.indices.shape[0] / (3 * kPieces);
  if (most == 0 || most > longest / 2) return std::nullopt;
  const auto more = count_pieces(request, std::min(longest, kShortPiece + 16 * most));
  if (std::ranges::count(more, more[0]) < kPieces) return std::nullopt;
  return more[0];
}

}  // namespace strew

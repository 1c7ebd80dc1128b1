#pragma once

#include <memory>
#include <vector>

#include "strew/request.hpp"

namespace strew {

class KeptMemory;
class PackedMask;
struct Problem;

/// Whether `part` is a mask: an index of bools, which names as many axes as it has.
inline bool holds_mask(const KeyPart& part) {
  return part.kind == KeyPart::Kind::index && part.index.dtype == DType::boolean;
}

/// Whether each mask in `key` has some axes, and the extents that `shape` has there.
bool masks_fit(Key key, const Dims& shape);

/// A key with masks that fit, for tensors on the host.
///
/// A mask means the coordinates of its true entries, so a request with `coordinates()` for its key
/// has the call's shapes, errors and results. `run` avoids working them out where it can.
class MaskedKey {
 public:
  /// Reads the masks, and keeps no reference to them.
  MaskedKey(Key key, const Options& options);

  /// The key with coordinates in place of the masks. Until `write_coordinates`, all are 0.
  [[nodiscard]] Key coordinates() const { return parts_; }
  void write_coordinates();

  /// Runs a request whose key is `coordinates()`.
  void run(const Request& request);

 private:
  struct Mask {
    std::shared_ptr<const PackedMask> bits;
    Dims shape;
    /// Where its coordinates begin in `parts_`.
    std::size_t part;
  };

  bool run_on_items(const Request& validated, const Problem& problem);
  bool run_with_flat_index(Request& validated);
  /// Memory that lasts as long as this key.
  MutableView temporary(DType dtype, const Dims& shape);

  std::vector<KeyPart> parts_;
  std::vector<Mask> masks_;
  std::vector<std::shared_ptr<KeptMemory>> memory_;
};

}  // namespace strew

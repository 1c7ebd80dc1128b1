#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "strew/request.hpp"

namespace strew {

class KeptMemory;
class MaskReader;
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
  /// Counts the true entries of the masks in the key of `request`, if a shape depends on them.
  explicit MaskedKey(const Request& request);

  /// The key with coordinates in place of the masks. Until `write_coordinates`, they are stand-ins.
  [[nodiscard]] Key coordinates() const { return parts_; }
  void write_coordinates();

  /// Runs a request whose key is `coordinates()`.
  void run(const Request& request);

 private:
  struct Mask {
    View view;
    /// Where its coordinates begin in `parts_`.
    std::size_t part;
    /// Null until the mask is packed.
    std::shared_ptr<MaskReader> reader = nullptr;
    std::int64_t count = 0;
  };

  void pack_masks();
  // Each of these returns false, and has written no output that counts, if it cannot serve.
  bool fill_in_one_pass(const Request& validated, const Problem& problem);
  bool run_on_items(const Request& validated, const Problem& problem);
  bool run_with_flat_index(Request& validated);
  /// Memory that lasts as long as this key.
  MutableView temporary(DType dtype, const Dims& shape);

  Options options_;
  std::vector<KeyPart> parts_;
  std::vector<Mask> masks_;
  std::vector<std::shared_ptr<KeptMemory>> memory_;
};

}  // namespace strew

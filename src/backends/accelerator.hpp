#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "spec/elementwise.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

namespace strew {

/// Device memory that outlives the call that made it. It may be dropped at any time, without a
/// wait: the device releases it once the work that was noted is done.
class KeptMemory {
 public:
  virtual ~KeptMemory() = default;

  /// Aligned as an `Arena` needs.
  [[nodiscard]] virtual std::byte* data() const = 0;

  /// Notes everything queued on `stream` so far, unless the stream is being captured.
  virtual void note_use(void* stream) const = 0;
};

/// The distinct values among some ids.
struct DistinctIds {
  /// A `KeptMemory`, unless they are on the host.
  std::shared_ptr<void> memory;
  /// Ascending.
  const std::uint64_t* sorted = nullptr;
  /// For each id in row-major order, its place in `sorted`, or -1 if it is skipped.
  const std::int64_t* inverse = nullptr;
  std::int64_t size = 0;
  std::uint64_t largest = 0;
};

/// What a device with memory and streams of its own does besides `Job`s.
///
/// The tensors of one function are on one device. Work goes on `Options::stream`, and
/// `Options::index_status` stops what writes an `out`. A function that gives the host a result
/// waits for the stream, and throws `Error` if that is being captured.
class Accelerator {
 public:
  virtual ~Accelerator() = default;

  [[nodiscard]] virtual std::shared_ptr<KeptMemory> keep(std::size_t bytes, Device device,
                                                         void* stream) const = 0;

  /// Returns the same elements in `copy`, on the host.
  virtual View download(const View& view, std::vector<std::byte>& copy, void* stream) const = 0;

  virtual void fill(const MutableView& out, const Scalar& value, void* stream) const = 0;

  // As their namesakes in `segments`.

  virtual void cast(const MutableView& out, const View& a, const Options& options) const = 0;
  virtual void map(const MutableView& out, const View& a, const View& b,
                   const FloatFunction& function, const Options& options) const = 0;
  virtual void mark_equal(const MutableView& out, const View& a, const View& b, Equal equal,
                          const Dims& weights, std::int64_t none, const Options& options) const = 0;
  virtual void fill_where_equal(const MutableView& out, const View& a, const View& b, Equal equal,
                                const Scalar& value, const Options& options) const = 0;
  /// False if a pointer is refused and there is no status word to say so.
  [[nodiscard]] virtual bool expand_pointers(const MutableView& ids, const View& pointers,
                                             const Options& options) const = 0;

  /// Nothing if no id is 0 or more.
  [[nodiscard]] virtual std::optional<std::uint64_t> largest_id(const View& ids,
                                                                void* stream) const = 0;

  /// Nothing if an id is refused. `ids` must not be empty.
  [[nodiscard]] virtual std::optional<DistinctIds> find_distinct(const View& ids,
                                                                 const IdRule& rule,
                                                                 void* stream) const = 0;
};

}  // namespace strew

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/job.hpp"
#include "spec/elementwise.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

namespace strew {

class MaskReader;

/// Memory that outlives the call that made it. It may be dropped at any time, without a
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
  std::shared_ptr<KeptMemory> memory;
  /// Ascending.
  const std::uint64_t* sorted = nullptr;
  /// For each id in row-major order, its place in `sorted`, or -1 if it is skipped. May be null
  /// where `IdRule::unranked_limit` allows.
  const std::int64_t* inverse = nullptr;
  std::int64_t size = 0;
  std::uint64_t largest = 0;
};

/// Whether a back end can run a problem.
struct Support {
  /// Empty if it can; else the message for the caller, with a way out.
  std::string why_not;

  explicit operator bool() const { return why_not.empty(); }
};

/// All that strew asks of one kind of device. A new device derives from this, and gets a line in
/// `registry.cpp`.
///
/// The tensors of one function are on one device. On a GPU, work goes on `Options::stream`, and
/// `Options::index_status` stops what writes an `out`. There a function that gives the host a
/// result waits for the stream, and throws `Error` if that is being captured.
class DeviceBackend {
 public:
  /// Reads no data. The runtime asks before `prepare`.
  [[nodiscard]] virtual Support supports(const Problem& problem) const = 0;

  /// As `prepare`, for a problem with parts that no back end has to know, such as `statistics`.
  /// If it gives null, the runtime does the same with several ordinary stages.
  [[nodiscard]] virtual std::unique_ptr<Job> fuse(const Problem& /*problem*/,
                                                  const Options& /*options*/) const {
    return nullptr;
  }

  /// Plans a scatter or a gather that it supports, without reading any tensor's data.
  [[nodiscard]] virtual std::unique_ptr<Job> prepare(const Problem& problem,
                                                     const Options& options) const = 0;

  /// Throws `Error` if the device has no such memory.
  [[nodiscard]] virtual std::byte* allocate(std::size_t bytes, Device device,
                                            void* stream) const = 0;
  virtual void release(std::byte* memory, Device device, void* stream) const noexcept = 0;

  [[nodiscard]] virtual std::shared_ptr<KeptMemory> keep(std::size_t bytes, Device device,
                                                         void* stream) const = 0;

  /// Returns the same elements on the host: in `copy`, unless they are there already.
  virtual View download(const View& view, std::vector<std::byte>& copy, void* stream) const = 0;

  /// Writes the one element of `out`.
  virtual void upload(const MutableView& out, const Scalar& value, void* stream) const = 0;

  // Elementwise passes over tensors of one shape; `runtime/passes.hpp` defines them.

  virtual void cast(const MutableView& out, const View& a, const Options& options) const = 0;
  virtual void map(const MutableView& out, const View& a, const View& b,
                   const FloatFunction& function, const Options& options) const = 0;
  virtual void mark_equal(const MutableView& out, const View& a, const View& b, Equal equal,
                          const Dims& weights, std::int64_t none, const Options& options) const = 0;
  virtual void fill_where_equal(const MutableView& out, const View& a, const View& b, Equal equal,
                                const Scalar& value, const Options& options) const = 0;
  virtual void expand_pointers(const MutableView& ids, const View& pointers, std::string_view name,
                               const Options& options) const = 0;

  // Passes over integers, of which there must be some.

  /// Nothing if no id is 0 or more.
  [[nodiscard]] virtual std::optional<std::uint64_t> largest_id(const View& ids,
                                                                const Options& options) const = 0;

  /// Nothing if an id is refused.
  [[nodiscard]] virtual std::optional<DistinctIds> find_distinct(const View& ids,
                                                                 const IdRule& rule,
                                                                 const Options& options) const = 0;

  /// Null if the device has no use for masks, so that the caller must turn them into coordinates.
  [[nodiscard]] virtual std::shared_ptr<MaskReader> mask_reader(const View& /*mask*/,
                                                                const Options& /*options*/) const {
    return nullptr;
  }

 protected:
  // Trivial, so that each back end is a constant that calls can use while the process exits.
  ~DeviceBackend() = default;
};

}  // namespace strew

#pragma once

#include "backends/backend.hpp"

namespace strew::cpu {

/// What the tuned CPU back end and the reference loop share: all but scatters and gathers.
class HostBackend : public DeviceBackend {
 public:
  [[nodiscard]] Support supports(const Problem& /*problem*/) const final { return {}; }

  [[nodiscard]] std::byte* allocate(std::size_t bytes, Device device, void* stream) const final;
  void release(std::byte* memory, Device device, void* stream) const noexcept final;
  [[nodiscard]] std::shared_ptr<KeptMemory> keep(std::size_t bytes, Device device,
                                                 void* stream) const final;
  View download(const View& view, std::vector<std::byte>& copy, void* stream) const final;
  void upload(const MutableView& out, const Scalar& value, void* stream) const final;

  void cast(const MutableView& out, const View& a, const Options& options) const final;
  void map(const MutableView& out, const View& a, const View& b, const FloatFunction& function,
           const Options& options) const final;
  void mark_equal(const MutableView& out, const View& a, const View& b, Equal equal,
                  const Dims& weights, std::int64_t none, const Options& options) const final;
  void fill_where_equal(const MutableView& out, const View& a, const View& b, Equal equal,
                        const Scalar& value, const Options& options) const final;
  void expand_pointers(const MutableView& ids, const View& pointers, std::string_view name,
                       const Options& options) const final;

  [[nodiscard]] std::optional<std::uint64_t> largest_id(const View& ids,
                                                        const Options& options) const final;
  [[nodiscard]] std::optional<DistinctIds> find_distinct(const View& ids, const IdRule& rule,
                                                         const Options& options) const final;
  [[nodiscard]] std::shared_ptr<MaskReader> mask_reader(const View& mask,
                                                        const Options& options) const final;

 protected:
  ~HostBackend() = default;
};

}  // namespace strew::cpu

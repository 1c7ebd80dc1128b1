#include "call/built_messages.hpp"

#include <utility>

#include "core/layout.hpp"

namespace strew {

BuiltMessages::BuiltMessages(Problem& scatter, Prepare prepare)
    : scatter_(scatter), feed_(std::move(scatter.feed)) {
  Problem& gather = feed_->gather;
  MutableView messages(nullptr, gather.values.dtype, gather.values.shape);
  messages.device = scatter.x.device;
  scatter.values = gather.values = gather.out = messages;
  gather.fill.fill(std::byte{0xFF});  // a NaN in every float type
  gather_job_ = prepare(gather);
  if (!feed_->weights) return;
  View weights = *feed_->weights;
  while (weights.rank() < messages.rank()) weights = expand_dims(weights, weights.rank());
  product_ = copy_problem(messages, broadcast_to(weights, messages.shape, "weights"));
  product_->reduction.op = Op::mul;
  product_job_ = prepare(*product_);
}

std::int64_t BuiltMessages::bytes() const { return byte_count(scatter_.values); }

void BuiltMessages::build(std::byte* memory, const Resources& resources) {
  Problem& gather = feed_->gather;
  scatter_.values.data = gather.values.data = gather.out.data = memory;
  gather_job_->run(resources, true);
  if (!product_) return;
  product_->x.data = product_->target.data = product_->out.data = memory;
  product_->values.data = feed_->weights->data;
  product_job_->run(resources, true);
}

}  // namespace strew

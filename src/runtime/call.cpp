#include "strew/call.hpp"

#include <utility>

#include "base/fail.hpp"
#include "runtime/program.hpp"
#include "runtime/shapes.hpp"

namespace strew {

Dims result_shape(const Request& request) {
  return named(operator_of(request).name, [&] {
    Request sized = request;
    sized.out = {};
    find_size(sized);
    return infer_shape(sized);
  });
}

Call::Call(const Request& request) : Call(std::span(&request, 1)) {}

Call::Call(std::span<const Request> requests) : Call(Program::of(requests)) {}

Call::Call(std::unique_ptr<Program> program) : program_(std::move(program)) {}

Call::Call(Call&& other) noexcept = default;
Call& Call::operator=(Call&& other) noexcept = default;
Call::~Call() = default;

std::size_t Call::workspace_size() const { return program_->workspace_size(); }

Explanation Call::explain() const { return program_->explain(); }

void Call::run() { program_->run(); }

void Call::run(std::span<std::byte> workspace, void* stream) { program_->run(workspace, stream); }

}  // namespace strew

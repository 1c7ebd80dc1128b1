#pragma once

#include <vector>

#include "c_api/options.hpp"
#include "c_api/tensor.hpp"
#include "strew/plan.hpp"
#include "strew/request.hpp"
#include "strew/strew.h"

namespace strew::c_api {

/// A `strew_request` converted to a `Request`, with the storage that the result points to.
class OwnedRequest {
 public:
  explicit OwnedRequest(const strew_request* request, Addresses addresses = Addresses::needed);
  OwnedRequest(const OwnedRequest&) = delete;
  OwnedRequest& operator=(const OwnedRequest&) = delete;

  [[nodiscard]] const Request& get() const { return request_; }

 private:
  void convert(const strew_request& given, Addresses addresses);
  void convert_tensors(const strew_request& given, Addresses addresses);
  View hold_index(const strew_tensor* index, std::string_view name, Addresses addresses);

  Request request_;
  std::vector<KeyPart> key_;
  std::vector<Plan> plans_;
  LentThreads threads_;
};

}  // namespace strew::c_api

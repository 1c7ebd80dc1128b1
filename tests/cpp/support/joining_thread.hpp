#pragma once

#include <thread>

namespace strew::test_process {

/// Stands in for `std::jthread`, which Apple's library long lacked.
class JoiningThread {
 public:
  template <class Body>
  explicit JoiningThread(Body body) : thread_(body) {}
  JoiningThread(JoiningThread&&) = default;
  ~JoiningThread() {
    if (thread_.joinable()) thread_.join();
  }

 private:
  std::thread thread_;
};

}  // namespace strew::test_process

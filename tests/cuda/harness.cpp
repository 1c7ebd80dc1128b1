#include "harness.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <iostream>
#include <string_view>
#include <thread>
#include <vector>

#include "strew/runtime.hpp"

namespace strew::testing {
namespace {

struct Entry {
  std::string_view name;
  void (*body)();
};

std::vector<Entry>& tests() {
  static std::vector<Entry> entries;
  return entries;
}

std::uint64_t percent = 100;

bool passes(const Entry& test) {
  const auto start = std::chrono::steady_clock::now();
  try {
    test.body();
  } catch (const std::exception& failure) {
    std::cout << "FAILED " << test.name << ": " << failure.what() << '\n' << std::flush;
    return false;
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::cout << "passed " << test.name << " (" << time.count() << " s)\n" << std::flush;
  return true;
}

// Arguments: [--percent N] [part of a test's name]...
int run_tests(std::vector<std::string> arguments) {
  if (arguments.size() >= 2 && arguments[0] == "--percent") {
    percent = std::stoull(arguments[1]);
    arguments.erase(arguments.begin(), arguments.begin() + 2);
  }
  if (cuda_devices().empty()) {
    std::cout << "FAILED: there is no GPU\n";
    return 1;
  }
  int ran = 0;
  int failed = 0;
  for (const Entry& test : tests()) {
    const auto names = [&](const std::string& part) {
      return test.name.find(part) != std::string_view::npos;
    };
    if (!arguments.empty() && std::ranges::none_of(arguments, names)) continue;
    ++ran;
    failed += passes(test) ? 0 : 1;
  }
  std::cout << ran - failed << " of " << ran << " passed on " << cuda_devices()[0] << '\n';
  return ran > 0 && failed == 0 ? 0 : 1;
}

}  // namespace

Test::Test(const char* name, void (*body)()) { tests().push_back({name, body}); }

Error error_from(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  throw std::runtime_error("the call was not refused");
}

void for_seeds(std::uint64_t count, const std::function<void(std::uint64_t)>& body) {
  count = (count * percent + 99) / 100;
  std::atomic<std::uint64_t> next = 0;
  const auto work = [&] {
    for (std::uint64_t seed = next++; seed < count; seed = next++) {
      try {
        body(seed);
      } catch (const std::exception& failure) {
        next = count;
        throw std::runtime_error(concat("seed ", seed, ": ", failure.what()));
      }
    }
  };
  std::vector<std::future<void>> others;
  for (unsigned i = 1; !kEmulated && i < std::min(std::thread::hardware_concurrency(), 16U); ++i) {
    others.push_back(std::async(std::launch::async, work));
  }
  work();
  for (std::future<void>& other : others) other.get();
}

}  // namespace strew::testing

int main(int count, char** arguments) {
  return strew::testing::run_tests({arguments + 1, arguments + count});
}

#pragma once

// clang-tidy spends most of its time parsing these. As a Clang module, they are parsed once for
// each set of flags. The compilers still see any include that a file lacks.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <functional>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <ranges>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#ifdef STREW_WITH_GTEST
#include <gtest/gtest.h>

#include <random>
#include <thread>
#endif

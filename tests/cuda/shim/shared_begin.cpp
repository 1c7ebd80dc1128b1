#include "emulator.hpp"

thread_local std::byte emulator::shared_begin;

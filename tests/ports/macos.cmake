# A toolchain for the first macOS on Apple silicon. Zig brings Clang and the system's headers and
# symbols. Its own libc++ is newer than any Mac's, and its linker refuses Apple's options, so LIBCXX
# is a prefix with libc++ 16, as in Xcode 15, and the linker is LLVM's.

set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG LIBCXX)

set(CMAKE_AR llvm-ar-19)
set(CMAKE_RANLIB llvm-ranlib-19)
set(CMAKE_NM llvm-nm-19)
set(CMAKE_OBJDUMP llvm-objdump-19)
set(CMAKE_INSTALL_NAME_TOOL llvm-install-name-tool-19)

set(CMAKE_C_COMPILER ${ZIG}/zig clang)
set(CMAKE_CXX_COMPILER ${ZIG}/zig clang)
set(CMAKE_C_COMPILER_TARGET arm64-apple-macos11)
set(CMAKE_CXX_COMPILER_TARGET arm64-apple-macos11)
set(headers "-isystem ${ZIG}/lib/include -isystem ${ZIG}/lib/libc/include/any-darwin-any")
set(CMAKE_C_FLAGS_INIT "-nostdinc ${headers}")
set(CMAKE_CXX_FLAGS_INIT "-nostdinc -isystem ${LIBCXX}/include/c++/v1 ${headers}")

find_program(linker ld64.lld-19 REQUIRED)
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-fuse-ld=lld --ld-path=${linker} -L${LIBCXX}/lib -lc++")
endforeach()

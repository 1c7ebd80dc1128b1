# A toolchain for x86-64 Windows: Debian's MinGW-w64.

set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
# So that wine need not look for the runtime's DLLs.
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)

#pragma once

/// Marks what the shared library exports; everything else is hidden. MinGW needs no mark to import.
#ifndef _WIN32
#define STREW_API __attribute__((visibility("default")))
#elif defined(STREW_EXPORTS)
#define STREW_API __declspec(dllexport)
#else
#define STREW_API
#endif

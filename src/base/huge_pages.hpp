#pragma once

#include <cstddef>

// Hints to the system about the whole huge pages in some memory. Where it takes none, they do
// nothing.

namespace strew {

/// For new memory that is about to be written whole. A fault for each small page of it would take
/// several times as long as the writing.
void ask_for_huge_pages(void* memory, std::size_t bytes);

/// For memory whose contents are not needed again. The system may take it back if it runs short.
void offer_huge_pages(void* memory, std::size_t bytes);

}  // namespace strew

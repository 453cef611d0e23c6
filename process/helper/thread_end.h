// What the helper does last on each thread.
#pragma once

namespace cheri::helper {

/// Once every destructor of the library's has run, the calling thread will close its lane and give
/// back its cached blocks. It allocates nothing.
void awaitThreadEnd();

} // namespace cheri::helper

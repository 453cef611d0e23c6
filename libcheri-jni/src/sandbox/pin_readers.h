// Other threads may use a thread's pins. Only then does a release have anything to wait for.
#pragma once

namespace cheri {

class Seat;

/// Comes after `owner` has emptied the descriptors of pins. Returns once no other thread can hold
/// their bounds.
[[gnu::cold, gnu::noinline]] void awaitPinReaders(Seat &owner);

} // namespace cheri

/* A pin's release against another thread's use: libcheri-jni/src/sandbox/pin_readers.cpp.
 *
 * The holder's descriptors are hidden from the reader, which sets off a tripwire by reading one. An
 * array must not be unpinned while the reader has its bounds, and each release must return.
 *
 * Guards: GRACE waits for a reader to call out. ORDER empties the descriptor before looking for
 * readers. LAST hides the descriptors again only when no pin is left. PARK has a reader park before
 * it waits for the collector, which waits for the holder. */

#define PINS 2

bool filled[PINS] = true;
bool pinned[PINS] = true;
bool shown, busy;
byte epoch, seen;

inline noteEpoch() {
  read = epoch;
  seen = read
}

active proctype reader() {
  byte read, pin;
  bool holds;
  do
  :: busy = true;
     noteEpoch();
     do
     :: select(pin : 0 .. PINS - 1);
        do
        :: atomic { shown -> holds = filled[pin] }; break
        :: atomic { !shown -> shown = true }
        od;
        assert(!holds || pinned[pin]);
        holds = false;
        noteEpoch()
     :: /* It asks for a critical array of its own while a collection is due. */
#ifndef WITHOUT_PARK
        busy = false;
#else
        skip;
#endif
        !pinned[0] && !pinned[1];
        busy = true;
        noteEpoch()
     :: break
     od;
     busy = false
  od
}

active proctype holder() {
  byte pin;
  bool hasReader;
  for (pin : 0 .. PINS - 1) {
#ifdef WITHOUT_ORDER
    hasReader = shown;
    filled[pin] = false;
#else
    filled[pin] = false;
    hasReader = shown;
#endif
    if
    :: hasReader ->
       epoch++;
#ifndef WITHOUT_GRACE
       !busy || seen == epoch;
#endif
#ifdef WITHOUT_LAST
       shown = false
#else
       shown = (pin == PINS - 1 -> false : shown)
#endif
    :: else
    fi;
    pinned[pin] = false
  }
}

ltl isUnpinned { []<> !pinned[PINS - 1] }

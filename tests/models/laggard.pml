/* Release past a thread that never calls out: libcheri-jni/src/delegation/laggards.cpp.
 *
 * The thread keeps any bounds that it has read. The host delegates some memory, hides the
 * descriptors from the thread, delegates some more, and revokes both. Neither must be let go while
 * the thread has its bounds, and the second must be let go unless the thread has read its page.
 *
 * Guards: UNREAD keeps what the thread may have read. SERIAL keeps what is older than the watch.
 * ORDER empties the descriptor before asking what has been read. */

#define EARLIER 0
#define LATER 1

bool filled[2], holds[2], released[2];
bool shown = true;

active proctype laggard() {
  bit which;
  do
  :: if
     :: which = EARLIER
     :: which = LATER
     fi;
     if
     :: atomic { shown -> holds[which] = holds[which] || filled[which] }
     :: atomic { !shown -> shown = true }
     fi
  :: assert(!(holds[EARLIER] && released[EARLIER]) && !(holds[LATER] && released[LATER]))
  od
}

inline revoke(which) {
#ifdef WITHOUT_ORDER
  mayHold = shown;
  filled[which] = false;
#else
  filled[which] = false;
  mayHold = shown;
#endif
#ifdef WITHOUT_UNREAD
  mayHold = false;
#endif
#ifndef WITHOUT_SERIAL
  mayHold = mayHold || which == EARLIER;
#endif
  released[which] = !mayHold
}

active proctype host() {
  bool mayHold;
  filled[EARLIER] = true;
  shown = false;
  filled[LATER] = true;
  revoke(EARLIER);
  revoke(LATER)
}

ltl isReleased { []<> (released[LATER] || shown) }

/* A restart against calls in flight: jvm/src/entry/recovery.cpp, berth.cpp and kernel's thread_calls.cpp.
 *
 * One call faults while it holds a lock. A second needs that lock, and a third does not. The third
 * must finish with its files open, the second must end, and the old sandbox must then end too.
 *
 * Guards: LAST ends the sandbox only when its last call has left. WAKE wakes those who were waiting
 * before the fault. QUEUED has a waiter join the queue before it looks for a restart. ABANDONED
 * refuses the dead call's lock to those who wait for it. */

bool locked = true;
bool abandoned;
bool superseded;
bool queued;
bool ended;
/* The berth and the three calls. */
byte holders = 4;

inline letGo() {
  atomic { holders--; ended = ended || holders == 0 }
}

active proctype faulty() {
#ifndef WITHOUT_ABANDONED
  abandoned = true;
#endif
  superseded = true;
#ifndef WITHOUT_WAKE
  queued = false;
#endif
#ifdef WITHOUT_LAST
  ended = true;
#endif
  letGo();
  letGo()
}

active proctype needy() {
  bool sawRestart;
  do
  :: locked ->
#ifdef WITHOUT_QUEUED
     sawRestart = superseded;
     queued = true;
#else
     queued = true;
     sawRestart = superseded;
#endif
     if
     :: sawRestart && abandoned -> break
     :: else -> !queued
     fi
  od;
  letGo()
}

active proctype bystander() {
  assert(!ended);
  letGo()
}

ltl theOldSandboxEnds { <> (ended && holders == 0) }

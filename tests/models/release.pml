/* Release against use: libcheri-jni/src/delegation/shared_capabilities.cpp.
 *
 * Threads keep a delegation's bounds in registers while the host revokes it. The memory must not be
 * let go while one of them can still reach it, and must be let go in the end.
 *
 * Guards: GRACE waits for every thread inside to see the epoch of the revocation. ORDER empties the
 * descriptor before that epoch starts. BORROWERS stops a nested call from vouching for an outer
 * service that still holds a span. */

#define THREADS 2

mtype = { Idle, Busy, Parked };

mtype activity[THREADS] = Idle;
bit seen[THREADS];
bit epoch;
bool filled = true;
bool released;

#define unheld(t) (activity[t] != Busy || seen[t] == 1)

inline noteEpoch() {
  read = epoch;
  seen[me] = read
}

active [THREADS] proctype thread() {
  byte me = _pid;
  bit read;
  bool holds;
  do
  :: activity[me] = Busy;
     noteEpoch();
     do
     :: holds = filled;
        /* Sandboxed code, or a service, uses the bounds that it has checked. */
        if
        :: skip
        :: /* The service calls Java, which calls into the sandbox again. */
#ifdef WITHOUT_BORROWERS
           noteEpoch()
#else
           skip
#endif
        fi;
        assert(!(holds && released));
        holds = false;
        if
        :: noteEpoch()
        :: activity[me] = Parked; activity[me] = Busy; noteEpoch()
        :: break
        fi
     od;
     activity[me] = Idle
  od
}

active proctype revoker() {
#ifdef WITHOUT_ORDER
  epoch = 1;
  filled = false;
#else
  filled = false;
  epoch = 1;
#endif
#ifndef WITHOUT_GRACE
  unheld(0);
  unheld(1);
#endif
  released = true
}

/* With a bare "eventually", Spin would stop searching at the release. */
ltl isReleased { []<> released }

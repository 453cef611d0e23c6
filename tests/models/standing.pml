/* A standing visit: libcheri-jni/src/entry/standing_visit.cpp and jvm/src/entry/standing_call.h.
 *
 * A thread that holds a ticket comes back into its seat without looking at the seat, the sandbox or
 * the berth. Its plain stores wait in a store buffer, as on x86. It must never run while a sweep has
 * claimed the seat, nor touch a sandbox that has been freed, and the superseded sandbox must be freed.
 * There is one recall here: occupancy.pml has them race each other.
 *
 * Guards: RECALL has a recall void the ticket. RECHECK looks at the ticket again after publishing.
 * EXCHANGE stores a new ticket with a locked instruction. ORDER voids tickets before the sandbox is
 * seen to be superseded. LAST has a thread that leaves with no ticket free a replaced sandbox. */

#define IDLE 0
#define BUSY 1
#define CLAIMED 3
#define RESERVED 4
#define RECALLED 8

#define STATE 0
#define RETAKING 1
#define IN_USE 2
#define TICKET 3

byte memory[4];
chan buffer = [3] of { byte, byte };
/* The thread's own last store to each place, and how many of its stores there are still buffered. */
byte own[4], pending[4];
hidden byte place, value;
#define load(where) (pending[where] > 0 -> own[where] : memory[where])

bool claimed, beingSuperseded, superseded, replaced, disposed;
bool ready = true;
/* Whoever supersedes the sandbox keeps it until that is done. */
bool kept = true;
#define freed (disposed && !kept)
byte finished;

inline store(where, what) {
  atomic { buffer ! where, what; own[where] = what; pending[where]++ }
}

inline drainOne() {
  buffer ? place, value;
  memory[place] = value;
  pending[place]--;
  own[place] = (pending[place] > 0 -> own[place] : 0)
}

inline fence() {
  d_step {
    do
    :: len(buffer) > 0 -> drainOne()
    :: else -> break
    od;
    skip
  }
}

inline freeUnused() {
  fence();
  atomic { disposed = disposed || (replaced && !memory[IN_USE]) }
}

#define retake(condition) \
  store(RETAKING, true); inside = condition; finishRetaking()

inline finishRetaking() {
  if
  :: inside -> assert(!freed); store(STATE, BUSY)
  :: else
  fi;
  store(RETAKING, false)
}

active proctype thread() {
  byte calls;
  bool inside, resumed;
  atomic { memory[STATE] = IDLE | RESERVED; run sweeper(); run superseder(); run berth() };
  do
  :: calls == 2 -> break
  :: else ->
     resumed = load(TICKET);
     store(IN_USE, true);
     if
     :: resumed ->
#ifdef WITHOUT_RECHECK
        retake(true)
#else
        retake(load(TICKET))
#endif
     :: !resumed && ready ->
        retake(load(STATE) == (IDLE | RESERVED));
        if
        :: inside ->
           store(TICKET, true);
#ifndef WITHOUT_EXCHANGE
           len(buffer) == 0;
#endif
           if
           :: beingSuperseded -> store(TICKET, false)
           :: else
           fi
        :: else
        fi
     :: else
     fi;
     if
     :: inside -> assert(!claimed && !freed); store(STATE, (IDLE | RESERVED))
     :: else
     fi;
     store(IN_USE, false);
     if
#ifdef WITHOUT_LAST
     :: !inside && !ready -> freeUnused()
#else
     :: (!inside || !load(TICKET)) && !ready -> freeUnused()
#endif
     :: else
     fi;
     atomic { inside = false; resumed = false; calls++ }
  od;
  finished++
}

active proctype processor() {
end:
  do
  :: d_step { len(buffer) > 0; drainOne() }
  od
}

/* It gives up if the thread has overwritten its mark. */
proctype sweeper() {
  atomic { memory[STATE] == (IDLE | RESERVED) -> memory[STATE] = IDLE | RECALLED };
#ifndef WITHOUT_RECALL
  memory[TICKET] = false;
#endif
  fence();
  !memory[RETAKING];
  if
  :: atomic { memory[STATE] == (IDLE | RECALLED) -> memory[STATE] = CLAIMED; claimed = true };
     atomic { claimed = false; memory[STATE] = IDLE }
  :: else
  fi;
  finished++
}

proctype superseder() {
  beingSuperseded = true;
#ifdef WITHOUT_ORDER
  superseded = true;
  memory[TICKET] = false;
#else
  memory[TICKET] = false;
  superseded = true;
#endif
  atomic { kept = false; finished++ }
}

proctype berth() {
  superseded;
  ready = false;
  replaced = true;
  freeUnused();
  finished++
}

ltl theSandboxIsFreed { []<> (finished == 4 && freed) }

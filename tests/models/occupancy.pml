/* The layer beneath the other models: libcheri-jni/src/delegation/occupancy.h and occupancy.cpp.
 *
 * They take a change of activity to be atomic, but a thread that has reserved its state retakes it
 * with plain stores. Here those wait in a store buffer, as on x86. The thread must never run while
 * a sweep has claimed it, nor miss a revocation by one who saw that it was not busy.
 *
 * Guards: FENCE drains the buffer after a recall's mark. WAIT lets a retaking thread finish. LOCK
 * keeps one recall from finishing another. RECALL has an observer recall the reservation. */

#define IDLE 0
#define BUSY 1
#define CLAIMED 3
#define RESERVED 4
#define RECALLED 8
#define activityOf(bits) (bits & 3)

#define STATE 0
#define RETAKING 1

byte memory[2];
chan buffer = [4] of { bit, byte };
/* The thread's own last store to the state, and how many such stores are still in the buffer. */
byte ownState, ownPending;
hidden byte place, value;

bool recallLock;
bool revoked, released, claimed;
byte finished;

inline store(where, what) {
  atomic {
    buffer ! where, what;
    if
    :: where == STATE -> ownState = what; ownPending++
    :: else
    fi
  }
}

inline drainOne() {
  buffer ? place, value;
  memory[place] = value;
  ownPending = ownPending - (place == STATE)
}

inline exchange(from, to) {
  atomic {
    done = memory[STATE] == from;
    memory[STATE] = (done -> to : memory[STATE])
  }
}

inline recall() {
#ifndef WITHOUT_LOCK
  atomic { !recallLock -> recallLock = true };
#endif
  seen = memory[STATE];
  if
  :: seen & RESERVED -> exchange(seen, (activityOf(seen) | RECALLED))
  :: else -> done = false
  fi;
  if
  :: done ->
#ifndef WITHOUT_FENCE
     d_step {
       do
       :: len(buffer) > 0 -> drainOne()
       :: else -> break
       od;
       skip
     };
#endif
#ifndef WITHOUT_WAIT
     !memory[RETAKING];
#endif
     exchange((activityOf(seen) | RECALLED), activityOf(seen))
  :: else
  fi;
  recallLock = false
}

/* Its callers try again until it succeeds, so here it waits for the state to be idle. */
inline change(to) {
  do
  :: activityOf(memory[STATE]) == IDLE ->
     exchange(IDLE, to);
     if
     :: done -> break
     :: else -> recall()
     fi
  od
}

active proctype thread() {
  byte seen, calls, reservation = RESERVED;
  bool done, holds;
  atomic { memory[STATE] = IDLE | RESERVED; run sweeper(); run revoker() };
  do
  :: calls == 3 -> break
  :: else ->
     store(RETAKING, true);
     done = (ownPending > 0 -> ownState : memory[STATE]) == (IDLE | RESERVED);
     if
     :: done -> store(STATE, BUSY)
     :: else
     fi;
     store(RETAKING, false);
     if
     :: !done ->
        len(buffer) == 0; /* A locked instruction drains it. */
        change(BUSY);
        if
        :: reservation = 0
        :: reservation = RESERVED
        fi
     :: else
     fi;
     holds = !revoked;
     assert(!claimed && !(holds && released));
     store(STATE, (IDLE | reservation));
     calls++
  od;
  finished++
}

active proctype processor() {
end:
  do
  :: d_step { len(buffer) > 0; drainOne() }
  od
}

proctype sweeper() {
  byte seen;
  bool done;
  change(CLAIMED);
  claimed = true;
  claimed = false;
  memory[STATE] = IDLE;
  finished++
}

proctype revoker() {
  byte seen;
  bool done;
  revoked = true;
  do
  :: atomic { memory[STATE] != BUSY -> seen = memory[STATE] };
     if
#ifndef WITHOUT_RECALL
     :: seen > CLAIMED -> recall()
#else
     :: false
#endif
     :: else -> break
     fi
  od;
  released = true;
  finished++
}

ltl everyoneFinishes { []<> (finished == 3) }

/* A sweep against running threads: libcheri-jni/src/sandbox/sweep.cpp and entry/visit.cpp.
 *
 * Threads move the only tag of a reference between two words of memory and their registers, and
 * enter again as soon as they leave. A sweep must never take the reference for a leak, must finish
 * under that load, and must let each thread run again. Its patience is unlimited here.
 *
 * Guards: CLAIM keeps each idle or parked thread so. REGISTERS scans what a parked thread holds.
 * DRAIN clears the hints, so that a thread which leaves cannot come straight back. UNCLAIM
 * gives every thread its activity back, not only the first. */

#define THREADS 2

mtype = { Idle, Busy, Parked, Claimed };

mtype activity[THREADS] = Idle;
bool hint[THREADS];
bool inRegister[THREADS];
bool inMemory[2];
bool entryMutex;
bool swept;
bool ranAfterwards[THREADS];

inline lock() { atomic { !entryMutex -> entryMutex = true } }

inline become(from) {
  atomic {
    taken = activity[me] == from;
    activity[me] = (taken -> Busy : activity[me])
  }
}

proctype thread(byte me) {
  bool taken;
  do
  :: taken = hint[me];
     if
     :: taken -> become(Idle)
     :: else
     fi;
     if
     :: !taken -> atomic { !entryMutex -> activity[me] = Busy; hint[me] = true }
     :: else
     fi;
     atomic { inRegister[me] = inMemory[1 - me]; inMemory[1 - me] = false };
     if
     :: activity[me] = Parked;
        do
        :: become(Parked);
           if
           :: taken -> break
           :: else -> !entryMutex
           fi
        od
     :: skip
     fi;
     atomic { inMemory[me] = inMemory[me] || inRegister[me]; inRegister[me] = false };
     activity[me] = Idle;
     ranAfterwards[me] = swept
  od
}

inline claim(t) {
  atomic {
    activity[t] != Busy;
    before[t] = activity[t];
#ifndef WITHOUT_CLAIM
    activity[t] = Claimed
#endif
  }
}

init {
  mtype before[THREADS];
  bool marked;
  atomic { inMemory[0] = true; run thread(0); run thread(1) };

  lock();
#ifndef WITHOUT_DRAIN
  hint[0] = false;
  hint[1] = false;
#endif
  claim(0);
  claim(1);
  marked = inMemory[0];
  marked = marked || inMemory[1];
#ifndef WITHOUT_REGISTERS
  marked = marked || inRegister[0] || inRegister[1];
#endif
  assert(marked);
#ifndef WITHOUT_CLAIM
  activity[0] = before[0];
#ifndef WITHOUT_UNCLAIM
  activity[1] = before[1];
#endif
#endif
  entryMutex = false;
  swept = true
}

ltl everyoneGoesOn { []<> (ranAfterwards[0] && ranAfterwards[1]) }

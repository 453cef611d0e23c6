/* A restart against entry: jvm/src/entry/lease.h and berth.cpp, and delegation/call_stack.cpp.
 *
 * Threads call the sandbox of a berth again and again, while a fault or a reset supersedes it. No call may
 * use a sandbox that is freed, or not yet started, or was superseded before the call began. The old
 * sandbox, with the JVM memory that it holds, must be freed, and each thread must go on calling.
 *
 * Guards: HAZARD spares a sandbox that a thread has published. RECHECK looks at the berth again
 * after publishing. SUPERSEDED keeps the fast path out of a superseded sandbox. WAIT holds callers back
 * while a sandbox starts. LAST has the thread that leaves a replaced sandbox free it. */

#define THREADS 2
#define NONE 0
#define OLD 1

/* The berth. Each atomic block below is a critical section. */
byte instance = OLD;
byte ready = OLD;
bool isStarting;

/* Only the old sandbox is ever superseded. */
byte newest = OLD;
bool started = true;
bool superseded;
bool replaced;
bool disposed;
byte leases;
byte inUse[THREADS];
bool calling[THREADS];

#define freed (disposed && leases == 0)
#define isSuperseded(sandbox) (sandbox == OLD && superseded)
#define touch(sandbox) assert(sandbox != OLD || !freed)

inline freeWhenUnused() {
#ifdef WITHOUT_HAZARD
  disposed = replaced
#else
  unused = replaced;
  unused = unused && inUse[0] != OLD;
  unused = unused && inUse[1] != OLD;
  atomic { disposed = disposed || unused; unused = false }
#endif
}

inline dropSuperseded() {
  if
  :: atomic { !isStarting && isSuperseded(instance) -> ready = NONE; instance = NONE };
     replaced = true;
     freeWhenUnused()
  :: atomic { isStarting || !isSuperseded(instance) }
  fi
}

inline call() {
  touch(mine);
  assert((mine == OLD -> !wasSuperseded : started));
  calling[me] = true;
  atomic { touch(mine); calling[me] = false }
}

inline callWithLease() {
  do
  :: dropSuperseded();
     atomic {
#ifndef WITHOUT_WAIT
       !isStarting;
#endif
       if
       :: isSuperseded(instance)
       :: instance == NONE -> isStarting = true; mine = NONE; break
       :: else -> mine = instance; leases = leases + (mine == OLD); break
       fi
     }
  od;
  if
  :: mine == NONE ->
     atomic { newest++; mine = newest; instance = mine; started = false };
     started = true;
     atomic { ready = mine; isStarting = false }
  :: else
  fi;
  call();
  leases = leases - (mine == OLD)
}

inline tryHazard() {
#ifdef WITHOUT_RECHECK
  isFast = published != NONE;
#else
  isFast = published != NONE && ready == published;
#endif
#ifndef WITHOUT_SUPERSEDED
  atomic { touch((isFast -> published : NONE)); isFast = isFast && !isSuperseded(published) }
#endif
}

active [THREADS] proctype thread() {
  byte me = _pid;
  byte mine, published;
  bool wasSuperseded, isFast, unused;
  do
  :: wasSuperseded = superseded;
     published = ready;
     inUse[me] = published;
     tryHazard();
     if
     :: isFast -> mine = published; call()
     :: else
     fi;
     inUse[me] = NONE;
#ifndef WITHOUT_LAST
     if
     :: published != NONE && ready != published -> freeWhenUnused()
     :: else
     fi;
#endif
     /* A call in the new sandbox must not keep the old one. */
     if
     :: !isFast -> callWithLease()
     :: else
     fi;
     atomic { isFast = false; mine = NONE }
  od
}

active proctype restarter() {
  bool unused;
  superseded = true;
  dropSuperseded()
}

ltl everyoneGoesOn { []<> (freed && calling[0]) && []<> calling[1] }

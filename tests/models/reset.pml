/* Reset against entry: jvm/src/scopes.cpp and thread_state.cpp.
 *
 * Threads call a Global sandbox again and again, while a fault or a reset retires it. No call may
 * use a sandbox that is freed, or not yet started, or was retired before the call began. The old
 * sandbox, with the JVM memory that it holds, must be freed, and each thread must go on calling.
 *
 * Guards: HAZARD spares a sandbox that a thread has published. RECHECK looks at the slot again
 * after publishing. RETIRED keeps the fast path out of a retired sandbox. WAIT holds callers back
 * while a sandbox starts. LAST has the thread that leaves a replaced sandbox free it. */

#define THREADS 2
#define NONE 0
#define OLD 1

/* The slot. Each atomic block below is a critical section. */
byte instance = OLD;
byte ready = OLD;
bool isStarting;

/* Only the old sandbox is ever retired. */
byte newest = OLD;
bool started = true;
bool retired;
bool replaced;
bool disposed;
byte leases;
byte inUse[THREADS];
bool calling[THREADS];

#define freed (disposed && leases == 0)
#define isRetired(sandbox) (sandbox == OLD && retired)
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

inline dropRetired() {
  if
  :: atomic { !isStarting && isRetired(instance) -> ready = NONE; instance = NONE };
     replaced = true;
     freeWhenUnused()
  :: atomic { isStarting || !isRetired(instance) }
  fi
}

inline call() {
  touch(mine);
  assert((mine == OLD -> !wasRetired : started));
  calling[me] = true;
  atomic { touch(mine); calling[me] = false }
}

inline callWithLease() {
  do
  :: dropRetired();
     atomic {
#ifndef WITHOUT_WAIT
       !isStarting;
#endif
       if
       :: isRetired(instance)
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

active [THREADS] proctype thread() {
  byte me = _pid;
  byte mine;
  bool wasRetired, isFast, unused;
  do
  :: wasRetired = retired;
     mine = ready;
     inUse[me] = mine;
#ifdef WITHOUT_RECHECK
     isFast = mine != NONE;
#else
     isFast = mine != NONE && ready == mine;
#endif
#ifndef WITHOUT_RETIRED
     atomic { touch((isFast -> mine : NONE)); isFast = isFast && !isRetired(mine) };
#endif
     if
     :: isFast -> call()
     :: else
     fi;
     inUse[me] = NONE;
#ifndef WITHOUT_LAST
     if
     :: mine != NONE && ready != mine -> freeWhenUnused()
     :: else
     fi;
#endif
     if
     :: !isFast -> callWithLease()
     :: else
     fi
  od
}

active proctype retirer() {
  bool unused;
  retired = true;
  dropRetired()
}

ltl everyoneGoesOn { []<> (freed && calling[0]) && []<> calling[1] }

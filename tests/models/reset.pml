/* Reset against entry: jvm/src/bound_method.cpp, scopes.cpp and thread_state.cpp.
 *
 * Threads call the sandbox of a slot again and again, while a fault or a reset retires it. No call may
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

inline tryHazard() {
#ifdef WITHOUT_RECHECK
  isFast = published != NONE;
#else
  isFast = published != NONE && ready == published;
#endif
#ifndef WITHOUT_RETIRED
  atomic { touch((isFast -> published : NONE)); isFast = isFast && !isRetired(published) }
#endif
}

active [THREADS] proctype thread() {
  byte me = _pid;
  byte mine, published;
  bool wasRetired, isFast, unused;
  do
  :: wasRetired = retired;
     published = ready;
     inUse[me] = published;
     /* Whatever else a plain visit needs may be missing. A lease then tries the hazard again. */
     if
     :: tryHazard()
     :: skip
     fi;
     if
     :: !isFast -> tryHazard()
     :: else
     fi;
     if
     :: isFast -> mine = published; call()
     :: else -> callWithLease()
     fi;
     atomic { inUse[me] = NONE; isFast = false; mine = NONE };
#ifndef WITHOUT_LAST
     if
     :: published != NONE && ready != published -> freeWhenUnused()
     :: else
     fi
#endif
  od
}

active proctype retirer() {
  bool unused;
  retired = true;
  dropRetired()
}

ltl everyoneGoesOn { []<> (freed && calling[0]) && []<> calling[1] }

/* Sweeps of the young descriptors: libcheri-jni/src/sandbox/tag_scan.cpp.
 *
 * A thread takes the one descriptor into its cache, makes a block of it, stores its tag in pages
 * and frees it. Gradual sweeps end or are dropped, and sweeps of the young come between them. When
 * the descriptor is taken again, no page may hold its old tag. The thread copies no stale tag: a
 * sweep inside malloc can miss that, whichever pages it reads.
 *
 * Guards: ELDERS counts a descriptor that was freed during a gradual sweep as an elder. LIST leaves
 * the written pages writable in a sweep of the young. FORGET drops the elders when a gradual sweep
 * starts. */

#define PAGES 2

mtype = { released, cached, live, quarantined };
mtype descriptor = released;
bool hasTag[PAGES];
bool written[PAGES] = true;
bool heapLocked;
bool hasElders;
bool isElder;
bool swept;

proctype thread() {
  do
  :: atomic { !heapLocked && descriptor == released ->
       assert(!hasTag[0] && !hasTag[1]); descriptor = cached }
  :: atomic { descriptor == cached -> descriptor = live }
  :: atomic { descriptor == live -> hasTag[0] = true; written[0] = true }
  :: atomic { descriptor == live -> hasTag[1] = true; written[1] = true }
  :: atomic { descriptor == live -> descriptor = quarantined }
  :: skip -> skip
  od
}

inline read(page) {
  if
  :: releases && hasTag[page] -> atomic { hasTag[page] = false; written[page] = true }
  :: else
  fi
}

inline readIfWritten(page, protects) {
  if
  :: written[page] -> atomic { written[page] = written[page] && !protects }; read(page)
  :: else
  fi
}

inline release() {
  if
  :: releases -> descriptor = released
  :: else
  fi
}

inline gradualSweep() {
  releases = descriptor == quarantined;
#ifndef WITHOUT_FORGET
  hasElders = false;
#endif
  written[0] = false;
  written[1] = false;
  read(0);
  read(1);
  if
  :: skip /* It is dropped. */
  :: heapLocked = true;
     readIfWritten(0, true);
     readIfWritten(1, true);
     release();
#ifdef WITHOUT_ELDERS
     isElder = descriptor == live;
#else
     isElder = descriptor != released;
#endif
     hasElders = true;
     heapLocked = false
  fi
}

#ifdef WITHOUT_LIST
#define YOUNG_PROTECTS true
#else
#define YOUNG_PROTECTS false
#endif

inline youngSweep() {
  heapLocked = true;
  releases = descriptor == quarantined && !isElder;
  readIfWritten(0, YOUNG_PROTECTS);
  readIfWritten(1, YOUNG_PROTECTS);
  release();
  heapLocked = false
}

init {
  bool releases;
  byte round;
  run thread();
  for (round : 1 .. 4) {
    if
    :: gradualSweep()
    :: hasElders -> youngSweep()
    fi
  }
  swept = true
}

ltl theSweepsEnd { <> swept }

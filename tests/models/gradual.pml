/* A gradual sweep against a running thread: libcheri-jni/src/sandbox/tag_scan.cpp.
 *
 * A thread moves the only tag of a reference between two pages and its registers. It stores a tag
 * before its address, and a word of zeroes holds nothing. The sweep reads the pages while the thread
 * runs, and ends at the standstill of sweep.pml. It must never take the reference for a leak.
 *
 * Guards: ORDER protects a page before reading it. RESCAN reads at the standstill what was written.
 * DOUBT reads again a word that was zero under its tag. */

#define PAGES 2

bool hasTag[PAGES];
bool hasAddress[PAGES];
bool written[PAGES] = true;
bool inRegister;
bool busy;
bool standstill;
bool swept;

proctype thread() {
  byte page;
  do
  :: atomic { !standstill -> busy = true };
     select(page : 0 .. PAGES - 1);
     if
     :: hasTag[page] && hasAddress[page] ->
        inRegister = true;
        atomic { hasTag[page] = false; written[page] = true };
        hasAddress[page] = false
     :: inRegister ->
        atomic { hasTag[page] = true; written[page] = true };
        hasAddress[page] = true;
        inRegister = false
     :: else
     fi;
     busy = false
  od
}

inline read(page) {
  if
  :: hasTag[page] ->
     if
     :: hasAddress[page] -> marked = true
     :: else -> doubtful[page] = true
     fi
  :: else
  fi
}

inline pass(page) {
  if
  :: written[page] ->
#ifdef WITHOUT_ORDER
     read(page);
     written[page] = false
#else
     written[page] = false;
     read(page)
#endif
  :: else
  fi
}

inline lastPass(page) {
#ifdef WITHOUT_RESCAN
  written[page] = false;
#endif
#ifdef WITHOUT_DOUBT
  doubtful[page] = false;
#endif
  marked = marked || ((written[page] || doubtful[page]) && hasTag[page] && hasAddress[page])
}

init {
  bool doubtful[PAGES];
  bool marked;
  atomic { hasTag[1] = true; hasAddress[1] = true; run thread() };

  pass(0);
  pass(1);
  pass(0);
  pass(1);
  standstill = true;
  !busy;
  lastPass(0);
  lastPass(1);
  assert(marked || inRegister);
  standstill = false;
  swept = true
}

ltl theSweepEnds { <> swept }

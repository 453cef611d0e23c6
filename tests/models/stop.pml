/* A fault against entry: libcheri-jni/src/fault/stops.cpp and signals.cpp, and the watchdog.
 *
 * One thread retires a sandbox while another enters it, and then spins or blocks in the gate. That
 * call must end, and a signal must never unwind the host's frames.
 *
 * Guards: ENTRY looks for retirement after the thread is visible as busy. REPEAT signals until the
 * thread has stopped. PLACE unwinds only from sandboxed code. */

mtype = { Host, Gate, Sandbox };

mtype place = Host;
bool busy;
bool retired;
bool alert;
bool blocked;
bool ended;

/* The handler runs between two steps of the thread. */
inline signal() {
  atomic {
#ifdef WITHOUT_PLACE
    ended = true;
#else
    ended = ended || place == Sandbox;
#endif
    assert(!ended || place == Sandbox || !busy);
    blocked = false
  }
}

inline checkStop() {
  if
  :: alert -> atomic { busy = false; ended = true }
  :: else
  fi
}

active proctype thread() {
  {
    busy = true;
#ifndef WITHOUT_ENTRY
    if
    :: retired -> alert = true
    :: else
    fi;
#endif
    do
    :: place = Sandbox;
       checkStop();
       if
       :: true -> ended /* It spins. */
       :: place = Gate;
          checkStop();
          blocked = true;
          !blocked
       fi
    od
  } unless { ended }
}

active proctype retirer() {
  retired = true;
  if
  :: busy ->
     alert = true;
#ifdef WITHOUT_REPEAT
     if
     :: place != Host -> signal()
     :: else
     fi
#else
     do
     :: ended -> break
     :: !ended && place != Host -> signal()
     od
#endif
  :: else
  fi
}

ltl theCallEnds { []<> ended }

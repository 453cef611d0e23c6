/* Waiting for monitors: jvm/src/delegation/monitors.cpp.
 *
 * Two calls enter two monitors in opposite orders, and a stop comes at any time. The JVM's
 * MonitorEnter cannot be interrupted, and yet both calls must end.
 *
 * Guard: PROBE first waits, in a way that a stop ends, until the monitor has been free. */

bool held[2];
bool mustStop;
byte ended;

inline enter(monitor, entered) {
#ifndef WITHOUT_PROBE
  if
  :: !held[monitor]
  :: mustStop -> goto leave
  fi;
#endif
  atomic { !held[monitor] -> held[monitor] = true; entered = true }
}

active [2] proctype call() {
  bool hasFirst, hasSecond;
  enter(_pid, hasFirst);
  enter(1 - _pid, hasSecond);
leave:
  atomic { held[1 - _pid] = held[1 - _pid] && !hasSecond };
  atomic { held[_pid] = held[_pid] && !hasFirst };
  ended++
}

active proctype stopper() {
  mustStop = true
}

ltl bothEnd { <> (ended == 2) }

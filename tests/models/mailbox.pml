/* One mailbox: process/channel/include/cheri/process/bell.h, and lane.cpp on either side.
 *
 * The JVM's thread sends two letters, and the helper's answers each. Either may go to sleep at any
 * time. The helper may also make a system call, which the keeper offers to the JVM's thread, or
 * turn hostile: it then stores nonsense in the bells until it is killed. No futex has a timeout
 * here, and yet the JVM's thread must always finish.
 *
 * Guards: RECHECK looks at the count again when it sets the bit that says that it sleeps. WANTED
 * looks for an offer, or for the helper's end, after that too. CLEAR takes the bit away before a
 * wake that has no letter. OFFER takes the offer and stops listening in one step. */

#define UP 0
#define DOWN 1
#define LETTERS 2
#define bit(bell) (word[bell] % 2)
#define count(bell) (word[bell] / 2)
#define wanted (offer == Offered || isRoused)

mtype = { Away, Listening, Offered };

byte word[2];
bool sleeps[2];
mtype offer = Away;
bool isRoused, isDead, isHostile, isInSystemCall, isNotified, isDone;

inline ring(bell, number) {
  atomic { wasAsleep = bit(bell); word[bell] = 2 * (number) };
  if
  :: wasAsleep -> sleeps[bell] = false
  :: else
  fi
}

inline rouse() {
#ifndef WITHOUT_CLEAR
  word[UP] = 2 * count(UP);
#endif
  sleeps[UP] = false
}

inline sleep(bell, received, isWanted) {
  atomic { seen = count(bell); word[bell] = 2 * seen + 1 };
#ifdef WITHOUT_RECHECK
  expected = seen;
#else
  expected = received;
#endif
  if
  :: seen == expected && !(isWanted) ->
     atomic { sleeps[bell] = word[bell] == 2 * expected + 1 };
     !sleeps[bell]
  :: else
  fi
}

active proctype jvm() {
  byte received, seen, expected;
  bool wasAsleep;
  mtype taken;
  do
  :: received == LETTERS -> break
  :: else ->
     offer = Listening;
     ring(DOWN, received + 1);
     do
     :: if
        :: count(UP) != received || wanted
#ifdef WITHOUT_WANTED
        :: else -> sleep(UP, received, false)
#else
        :: else -> sleep(UP, received, wanted)
#endif
        fi;
#ifdef WITHOUT_OFFER
        taken = offer;
        offer = Away;
#else
        atomic { taken = offer; offer = Away };
#endif
        if
        :: taken == Offered -> isInSystemCall = false
        :: else
        fi;
        if
        :: count(UP) != received -> received++; break
        :: count(UP) == received && isRoused -> goto finished
        :: else -> offer = Listening
        fi
     od
  od;
finished:
  isDone = true
}

active proctype helper() {
  byte received, seen, expected, stores;
  bool wasAsleep;
  do
  :: received == LETTERS -> break
  :: else ->
     do
     :: count(DOWN) != received -> break
     :: else -> sleep(DOWN, received, false)
     od;
     received++;
     if
     :: atomic { isInSystemCall = true; isNotified = true }; !isInSystemCall
     :: skip
     :: isHostile = true; break
     fi;
     ring(UP, received)
  od;
  do
  :: isHostile && stores < 2 ->
     stores++;
     if
     :: word[UP] = 2 * count(UP) + 1 - bit(UP)
     :: word[UP] = 2 * (LETTERS + 1)
     :: word[UP] = 0
     fi
  :: isHostile -> isDead = true; break
  :: !isHostile -> break
  od
}

active proctype keeper() {
  bool isTaken;
  do
  :: isNotified ->
     isNotified = false;
     atomic { isTaken = offer == Listening; offer = (isTaken -> Offered : offer) };
     if
     :: isTaken -> rouse()
     :: else -> isInSystemCall = false /* A worker serves it. */
     fi
  :: isDead -> isRoused = true; rouse(); break
  :: isDone && !isNotified -> break
  od
}

ltl theCallEnds { <> isDone }

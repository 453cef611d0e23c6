package cherijni;

import jdk.jfr.Category;
import jdk.jfr.Event;
import jdk.jfr.FlightRecorder;
import jdk.jfr.Label;
import jdk.jfr.Name;

/** Flight Recorder events. Their classes are costly to load, so they wait for a recorder. */
final class FlightEvents implements Reporter.Events {
  @Name("cherijni.Fault")
  @Label("Sandbox Fault")
  @Category("CHERI JNI")
  static final class FaultEvent extends Event {
    @Label("Sandbox Class")
    String sandboxClass;

    @Label("Kind")
    String kind;

    @Label("Message")
    String message;
  }

  @Name("cherijni.Denial")
  @Label("Sandbox Denial")
  @Category("CHERI JNI")
  static final class DenialEvent extends Event {
    @Label("Sandbox Class")
    String sandboxClass;

    @Label("Message")
    String message;
  }

  @Override
  public void fault(String sandboxClass, String kind, String message) {
    if (FlightRecorder.isInitialized()) {
      FaultEvent event = new FaultEvent();
      event.sandboxClass = sandboxClass;
      event.kind = kind;
      event.message = message;
      event.commit();
    }
  }

  @Override
  public void denial(String sandboxClass, String message) {
    if (FlightRecorder.isInitialized()) {
      DenialEvent event = new DenialEvent();
      event.sandboxClass = sandboxClass;
      event.message = message;
      event.commit();
    }
  }
}

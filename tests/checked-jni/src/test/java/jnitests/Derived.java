package jnitests;

/** Overrides the methods of {@link Subject}, so that C can tell which of the two it has called. */
@SuppressWarnings("UnusedVariable")
final class Derived extends Subject implements Runnable, Rated {
  private int hidden = 18;

  @Override
  public void run() {
    aInt = 100;
  }

  @Override
  void add(int amount) {
    aInt -= amount;
  }

  @Override
  boolean echo(boolean value) {
    return false;
  }

  @Override
  byte echo(byte value) {
    return 0;
  }

  @Override
  char echo(char value) {
    return 0;
  }

  @Override
  short echo(short value) {
    return 0;
  }

  @Override
  int echo(int value) {
    return 0;
  }

  @Override
  long echo(long value) {
    return 0;
  }

  @Override
  float echo(float value) {
    return 0;
  }

  @Override
  double echo(double value) {
    return 0;
  }

  @Override
  String echo(String value) {
    return null;
  }
}

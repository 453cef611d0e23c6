package jnitests;

/** An interface with a default method. */
interface Rated {
  default int rate() {
    return 3;
  }
}

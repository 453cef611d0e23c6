package jnitests;

/** Stands for a class in someone else's jar. */
final class Unannotated {
  native int count();
}

package cherijni;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.lang.reflect.Modifier;
import java.util.HashSet;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What a class file says that reflection does not. Reading one loads no class. */
final class ClassFile {
  private static final int TEXT = 1;
  private static final int LONG = 5;
  private static final int DOUBLE = 6;
  private static final int CLASS = 7;

  /** The bytes in each other kind of constant, by its tag. */
  private static final int[] CONSTANT_BYTES = {
    0, 0, 0, 4, 4, 8, 8, 2, 2, 4, 4, 4, 4, 0, 0, 3, 2, 4, 4, 2, 2
  };

  private static final Pattern TYPE_IN_DESCRIPTOR = Pattern.compile("L([^;<]++)[;<]");

  private final String[] texts;

  /** For each constant that is a class, where its name is in {@link #texts}. */
  private final int[] classes;

  private boolean hasNativeMethod;

  ClassFile(byte[] bytes) throws IOException {
    DataInputStream input = new DataInputStream(new ByteArrayInputStream(bytes));
    skip(input, 8);
    texts = new String[input.readUnsignedShort()];
    classes = new int[texts.length];
    readConstants(input);
    skip(input, 6);
    skip(input, 2 * input.readUnsignedShort());
    readMembers(input);
    readMembers(input);
  }

  boolean hasNativeMethod() {
    return hasNativeMethod;
  }

  /** Returns the binary names of the classes that its code and its signatures mention. */
  Set<String> namedClasses() {
    Set<String> names = new HashSet<>();
    for (int i = 1; i < texts.length; i++) {
      if (classes[i] != 0) {
        names.add(texts[classes[i]].replace('/', '.'));
      } else if (texts[i] != null && texts[i].contains(";")) {
        for (Matcher type = TYPE_IN_DESCRIPTOR.matcher(texts[i]); type.find(); ) {
          names.add(type.group(1).replace('/', '.'));
        }
      }
    }
    return names;
  }

  private void readConstants(DataInputStream input) throws IOException {
    for (int i = 1; i < texts.length; i++) {
      int tag = input.readUnsignedByte();
      if (tag == TEXT) {
        texts[i] = input.readUTF();
      } else if (tag == CLASS) {
        classes[i] = input.readUnsignedShort();
      } else if (tag < CONSTANT_BYTES.length && CONSTANT_BYTES[tag] != 0) {
        skip(input, CONSTANT_BYTES[tag]);
        i += tag == LONG || tag == DOUBLE ? 1 : 0;
      } else {
        throw new IOException("a constant has the unknown tag " + tag);
      }
    }
    for (int name : classes) {
      if (name != 0) {
        text(name);
      }
    }
  }

  private void readMembers(DataInputStream input) throws IOException {
    for (int members = input.readUnsignedShort(); members > 0; members--) {
      hasNativeMethod |= Modifier.isNative(input.readUnsignedShort());
      skip(input, 4);
      for (int attributes = input.readUnsignedShort(); attributes > 0; attributes--) {
        skip(input, 2);
        skip(input, input.readInt());
      }
    }
  }

  private String text(int index) throws IOException {
    if (index >= texts.length || texts[index] == null) {
      throw new IOException("constant " + index + " is not text");
    }
    return texts[index];
  }

  private static void skip(DataInputStream input, int count) throws IOException {
    if (input.skipBytes(count) != count) {
      throw new IOException("the class file is cut short");
    }
  }
}

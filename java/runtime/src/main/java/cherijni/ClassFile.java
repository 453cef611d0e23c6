package cherijni;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What a class file says that reflection does not. Reading one loads no class. */
final class ClassFile {
  /** The modifier of a member that the compiler made up. */
  static final int SYNTHETIC = 0x1000;

  private static final String ANNOTATION = JniNames.signatureOf(Sandbox.class);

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

  private final List<Entry> members = new ArrayList<>();

  /** A field, method or constructor. It refers to no class, and so keeps none alive. */
  static final class Entry {
    int modifiers;
    String name;
    String signature;
    final List<String> exceptions = new ArrayList<>();

    /** From its own {@link Sandbox} annotation. Both are null if it has none. */
    String sandboxClass;

    Sandbox.Scope scope;

    Declaration in(Class<?> declaring) {
      return new Declaration(declaring, name, signature, modifiers);
    }
  }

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
    for (Entry member : members) {
      if (Modifier.isNative(member.modifiers)) {
        return true;
      }
    }
    return false;
  }

  List<Entry> members() {
    return members;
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
    for (int count = input.readUnsignedShort(); count > 0; count--) {
      Entry member = new Entry();
      member.modifiers = input.readUnsignedShort();
      member.name = text(input.readUnsignedShort());
      member.signature = text(input.readUnsignedShort());
      for (int attributes = input.readUnsignedShort(); attributes > 0; attributes--) {
        readAttribute(input, member);
      }
      members.add(member);
    }
  }

  private void readAttribute(DataInputStream input, Entry member) throws IOException {
    String name = text(input.readUnsignedShort());
    int length = input.readInt();
    if (name.equals("Exceptions")) {
      for (int count = input.readUnsignedShort(); count > 0; count--) {
        int index = input.readUnsignedShort();
        member.exceptions.add(text(index < classes.length ? classes[index] : 0).replace('/', '.'));
      }
    } else if (name.equals("RuntimeVisibleAnnotations")) {
      for (int count = input.readUnsignedShort(); count > 0; count--) {
        readAnnotation(input, member);
      }
    } else {
      skip(input, length);
    }
  }

  private void readAnnotation(DataInputStream input, Entry member) throws IOException {
    boolean isOurs = text(input.readUnsignedShort()).equals(ANNOTATION);
    if (isOurs) {
      member.scope = Sandbox.Scope.Global;
    }
    for (int count = input.readUnsignedShort(); count > 0; count--) {
      String element = text(input.readUnsignedShort());
      String value = readValue(input);
      if (isOurs && element.equals("scope")) {
        member.scope = Sandbox.Scope.valueOf(value);
      } else if (isOurs) {
        member.sandboxClass = value;
      }
    }
  }

  /** Returns a string, or the name of an enum's constant. It skips any other value. */
  private String readValue(DataInputStream input) throws IOException {
    switch (input.readUnsignedByte()) {
      case 'e':
        skip(input, 2);
        return text(input.readUnsignedShort());
      case 's':
        return text(input.readUnsignedShort());
      case '@':
        readAnnotation(input, new Entry());
        return null;
      case '[':
        for (int count = input.readUnsignedShort(); count > 0; count--) {
          readValue(input);
        }
        return null;
      default:
        skip(input, 2);
        return null;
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

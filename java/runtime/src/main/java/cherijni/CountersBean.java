package cherijni;

import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import javax.management.Attribute;
import javax.management.AttributeList;
import javax.management.AttributeNotFoundException;
import javax.management.DynamicMBean;
import javax.management.InstanceAlreadyExistsException;
import javax.management.JMException;
import javax.management.MBeanAttributeInfo;
import javax.management.MBeanInfo;
import javax.management.ObjectName;
import javax.management.ReflectionException;

/** Shows over JMX the counters of the sandbox classes that have one name, in all class loaders. */
final class CountersBean implements DynamicMBean {
  private final LoadedClasses classes;
  private final String name;

  private CountersBean(LoadedClasses classes, String name) {
    this.classes = classes;
    this.name = name;
  }

  /**
   * Each further copy of the runtime, in another class loader, numbers its bean. Publishers take
   * turns, since GNU Classpath fails if two threads start its server at once.
   */
  static synchronized void publish(LoadedClasses classes, String name) {
    String first = "cherijni:type=SandboxClass,name=" + name;
    for (int copy = 1; ; copy++) {
      try {
        ManagementFactory.getPlatformMBeanServer()
            .registerMBean(
                new CountersBean(classes, name),
                new ObjectName(copy == 1 ? first : first + ",copy=" + copy));
        return;
      } catch (InstanceAlreadyExistsException taken) {
        // The next number may be free.
      } catch (JMException e) {
        throw new IllegalStateException(e);
      }
    }
  }

  @Override
  public Object getAttribute(String attribute) throws AttributeNotFoundException {
    Long value = read().get(attribute);
    if (value == null) {
      throw new AttributeNotFoundException(attribute);
    }
    return value;
  }

  @Override
  public AttributeList getAttributes(String[] attributes) {
    Map<String, Long> values = read();
    AttributeList found = new AttributeList();
    for (String attribute : attributes) {
      if (values.containsKey(attribute)) {
        found.add(new Attribute(attribute, values.get(attribute)));
      }
    }
    return found;
  }

  @Override
  public void setAttribute(Attribute attribute) throws AttributeNotFoundException {
    throw new AttributeNotFoundException(attribute.getName() + " is read-only");
  }

  @Override
  public AttributeList setAttributes(AttributeList attributes) {
    return new AttributeList();
  }

  @Override
  public Object invoke(String operation, Object[] arguments, String[] signature)
      throws ReflectionException {
    throw new ReflectionException(new NoSuchMethodException(operation));
  }

  @Override
  public MBeanInfo getMBeanInfo() {
    List<MBeanAttributeInfo> attributes = new ArrayList<>();
    for (String attribute : read().keySet()) {
      attributes.add(new MBeanAttributeInfo(attribute, "long", attribute, true, false, false));
    }
    return new MBeanInfo(
        SandboxCounters.class.getName(),
        "Counters of the sandbox class " + name,
        attributes.toArray(new MBeanAttributeInfo[0]),
        null,
        null,
        null);
  }

  private Map<String, Long> read() {
    return new SandboxCounters(classes.named(name)).byName();
  }
}

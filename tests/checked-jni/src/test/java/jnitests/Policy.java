package jnitests;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Runs a test in a class loader of its own, where the sandbox classes are loaded afresh under this
 * policy. Settings are {@code key = value}, separated by {@code ;}. In a value, {@code @} stands
 * for the test's {@link Folder}.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface Policy {
  String value() default "";
}

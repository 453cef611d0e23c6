package cherijni;

import java.util.Set;
import javax.annotation.processing.AbstractProcessor;
import javax.annotation.processing.RoundEnvironment;
import javax.annotation.processing.SupportedAnnotationTypes;
import javax.lang.model.SourceVersion;
import javax.lang.model.element.AnnotationMirror;
import javax.lang.model.element.Element;
import javax.lang.model.element.ElementKind;
import javax.lang.model.element.Modifier;
import javax.lang.model.element.TypeElement;
import javax.lang.model.util.ElementFilter;
import javax.tools.Diagnostic;

/** Makes a misplaced or mistyped {@link Sandbox} a compile error. Only javac calls it. */
@SupportedAnnotationTypes("cherijni.Sandbox")
public final class SandboxProcessor extends AbstractProcessor {
  @Override
  public SourceVersion getSupportedSourceVersion() {
    return SourceVersion.latestSupported();
  }

  @Override
  @SuppressWarnings("DoNotClaimAnnotations") // Unclaimed, ours would fail -Xlint:processing.
  public boolean process(Set<? extends TypeElement> annotations, RoundEnvironment round) {
    for (Element element : round.getElementsAnnotatedWith(Sandbox.class)) {
      String name = valueOf(element, "SandboxClass");
      if (name != null && !SandboxNames.isValid(name)) {
        reject(element, SandboxNames.complaint(name));
      }
      if (element.getKind() != ElementKind.METHOD) {
        checkClass(element);
      } else if (isNative(element)) {
        checkScope(element, element);
      } else {
        reject(element, "@Sandbox is for native methods: make this one native, or remove @Sandbox");
      }
    }
    return true;
  }

  private void checkClass(Element type) {
    boolean hasNative = false;
    for (Element method : ElementFilter.methodsIn(type.getEnclosedElements())) {
      hasNative |= isNative(method);
      if (isNative(method) && method.getAnnotation(Sandbox.class) == null) {
        checkScope(method, type);
      }
    }
    if (!hasNative) {
      reject(
          type,
          "@Sandbox covers the native methods that a class declares, and this one has none: move"
              + " it to the class that has them");
    }
  }

  private void checkScope(Element method, Element annotated) {
    if (method.getModifiers().contains(Modifier.STATIC)
        && Sandbox.Scope.Object.name().equals(valueOf(annotated, "scope"))) {
      reject(
          method,
          "a static method has no object for Object scope: give it @Sandbox with Global or Method"
              + " scope, or remove static");
    }
  }

  private static boolean isNative(Element method) {
    return method.getModifiers().contains(Modifier.NATIVE);
  }

  /** Returns null for a value that is left out, where the annotation's own method would throw. */
  private static String valueOf(Element element, String key) {
    return element.getAnnotationMirrors().stream()
        .filter(SandboxProcessor::isSandbox)
        .flatMap(mirror -> mirror.getElementValues().entrySet().stream())
        .filter(entry -> entry.getKey().getSimpleName().contentEquals(key))
        .map(entry -> entry.getValue().getValue().toString())
        .findFirst()
        .orElse(null);
  }

  private static boolean isSandbox(AnnotationMirror mirror) {
    TypeElement type = (TypeElement) mirror.getAnnotationType().asElement();
    return type.getQualifiedName().contentEquals(Sandbox.class.getName());
  }

  private void reject(Element element, String message) {
    processingEnv.getMessager().printMessage(Diagnostic.Kind.ERROR, message, element);
  }
}

// Complex products and quotients as Annex G of the C standard has them: an infinite operand gives
// an infinite or zero result even if its other part is NaN. Clang calls these by name.
#include <complex.h>
#include <math.h>
#include <stdbool.h>

/// Wide enough that no product or sum of the narrower types overflows or underflows in it.
typedef long double Real;

struct Complex {
  Real re, im;
};

static bool isInfinite(struct Complex z) { return __builtin_isinf(z.re) || __builtin_isinf(z.im); }

static bool isFinite(struct Complex z) {
  return __builtin_isfinite(z.re) && __builtin_isfinite(z.im);
}

static bool isUndefined(struct Complex z) { return __builtin_isnan(z.re) && __builtin_isnan(z.im); }

/// A finite number that points the same way as `z`.
static struct Complex direction(struct Complex z) {
  if (isInfinite(z))
    return (struct Complex){copysignl(!!__builtin_isinf(z.re), z.re),
                            copysignl(!!__builtin_isinf(z.im), z.im)};
  return (struct Complex){__builtin_isnan(z.re) ? 0 : z.re, __builtin_isnan(z.im) ? 0 : z.im};
}

static struct Complex times(struct Complex x, struct Complex y) {
  return (struct Complex){x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

static struct Complex scaled(struct Complex z, Real factor) {
  return (struct Complex){z.re * factor, z.im * factor};
}

static struct Complex multiply(struct Complex x, struct Complex y) {
  struct Complex product = times(x, y);
  if (isUndefined(product) && (isInfinite(x) || isInfinite(y)))
    return scaled(times(direction(x), direction(y)), INFINITY);
  return product;
}

/// An exact factor that brings `z` to where its square is in range.
static Real rangeFactor(struct Complex z) {
  Real size = __builtin_fabsl(z.re) + __builtin_fabsl(z.im);
  return size > 0x1p8000L ? 0x1p-9000L : size < 0x1p-8000L ? 0x1p9000L : 1;
}

static struct Complex divide(struct Complex x, struct Complex y) {
  struct Complex conjugate = {y.re, -y.im};
  if (y.re == 0 && y.im == 0)
    return scaled(x, copysignl(INFINITY, y.re));
  if (isInfinite(y) && isFinite(x))
    return scaled(times(x, direction(conjugate)), 0);

  Real xFactor = rangeFactor(x), yFactor = rangeFactor(y);
  conjugate = scaled(conjugate, yFactor);
  Real norm = conjugate.re * conjugate.re + conjugate.im * conjugate.im;
  struct Complex top = times(scaled(x, xFactor), conjugate);
  struct Complex quotient = {top.re / norm, top.im / norm};
  if (xFactor != yFactor)
    quotient = scaled(scaled(quotient, yFactor), 1 / xFactor);
  if (isUndefined(quotient) && isInfinite(x) && isFinite(y))
    return scaled(times(direction(x), conjugate), INFINITY);
  return quotient;
}

#define OPERATION(name, Type, operation)                                                           \
  Type _Complex name(Type a, Type b, Type c, Type d) {                                             \
    struct Complex result = operation((struct Complex){a, b}, (struct Complex){c, d});             \
    return __builtin_complex((Type)result.re, (Type)result.im);                                    \
  }

OPERATION(__mulsc3, float, multiply)
OPERATION(__muldc3, double, multiply)
OPERATION(__mulxc3, long double, multiply)
OPERATION(__divsc3, float, divide)
OPERATION(__divdc3, double, divide)
OPERATION(__divxc3, long double, divide)

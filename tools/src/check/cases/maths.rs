//! The maths built-ins against the specification's bounds.

use std::f64::consts::{FRAC_PI_2, PI};

use clinker_generator::Chance;
use clinker_generator::expression::{Kind, Number};

use super::{Case, Fails, cell, narrowed, pragmas, words_of};
use crate::check::plan::Entry;
use crate::check::worker::{Device, Launch, Request};

const KINDS: [Kind; 3] = [Kind::Half, Kind::Float, Kind::Double];
const RANDOM_PAIRS: usize = 4096;

struct Function {
    name: &'static str,
    /// Of `x`, `y`, and `n`, which is `y` as an integer.
    text: &'static str,
    /// In ULP, for each of [`KINDS`].
    bounds: [f64; 3],
    reference: fn(f64, f64) -> f64,
}

macro_rules! functions {
    ($($name:ident $($text:literal)? [$($bound:literal),*] $($reference:expr)?;)*) => { &[$(Function {
        name: stringify!($name),
        text: [$($text,)? concat!(stringify!($name), "(x)")][0],
        bounds: [$($bound),*],
        reference: functions!(@reference $name $($reference)?),
    }),*] };
    (@reference $name:ident) => { |x, _| libm::$name(x) };
    (@reference $name:ident $reference:expr) => { $reference };
}

const FUNCTIONS: &[Function] = functions! {
    divide "x / y" [1., 2.5, 0.] |x, y| x / y;
    sqrt [1.5, 3., 0.];
    sin [2., 4., 4.];
    exp [2., 3., 3.];
    log [2., 3., 3.];
    pow "pow(x, y)" [4., 16., 16.] libm::pow;
    cos [2., 4., 4.];
    tan [2., 5., 5.];
    rsqrt [1., 2., 2.] |x, _| 1. / x.sqrt();
    cbrt [2., 2., 2.];
    exp2 [2., 3., 3.];
    exp10 [2., 3., 3.] |x, _| libm::pow(10., x);
    expm1 [2., 3., 3.];
    log2 [2., 3., 3.];
    log10 [2., 3., 3.];
    log1p [2., 2., 2.];
    sinh [2., 4., 4.];
    cosh [2., 4., 4.];
    tanh [2., 5., 5.];
    asin [2., 4., 4.];
    acos [2., 4., 4.];
    atan [2., 5., 5.];
    asinh [2., 4., 4.];
    acosh [2., 4., 4.] |x, _| if x < 1. { f64::NAN } else { libm::acosh(x) };
    atanh [2., 5., 5.];
    sinpi [2., 4., 4.] |x, _| sinpi(x);
    cospi [2., 4., 4.] |x, _| cospi(x);
    tanpi [2., 6., 6.] |x, _| sinpi(x) / cospi(x);
    asinpi [2., 5., 5.] |x, _| libm::asin(x) / PI;
    acospi [2., 5., 5.] |x, _| libm::acos(x) / PI;
    atanpi [2., 5., 5.] |x, _| libm::atan(x) / PI;
    erf [4., 16., 16.];
    erfc [4., 16., 16.];
    tgamma [4., 16., 16.];
    atan2 "atan2(x, y)" [2., 6., 6.] libm::atan2;
    atan2pi "atan2pi(x, y)" [2., 6., 6.] |x, y| libm::atan2(x, y) / PI;
    hypot "hypot(x, y)" [2., 4., 4.] libm::hypot;
    pown "pown(x, n)" [4., 16., 16.] |x, y| libm::pow(x, degree(y).into());
    rootn "rootn(x, n)" [4., 16., 16.] |x, y| rootn(x, degree(y));
    ldexp "ldexp(x, n)" [0.5, 0.5, 0.] |x, y| libm::ldexp(x, degree(y));
    fmod "fmod(x, y)" [0., 0., 0.] libm::fmod;
    remainder "remainder(x, y)" [0., 0., 0.] libm::remainder;
    floor [0., 0., 0.];
    ceil [0., 0., 0.];
    trunc [0., 0., 0.];
    rint [0., 0., 0.];
    round [0., 0., 0.];
    logb [0., 0., 0.] |x, _| if x.is_finite() && x != 0. { libm::ilogb(x).into() } else { x.abs().ln() };
};

const DEGREE: &str = "int n = isnan(y) ? 0 : (int)clamp(y, (T)-2000, (T)2000);";

fn degree(y: f64) -> i32 {
    y.clamp(-2000., 2000.) as i32
}

fn sinpi(x: f64) -> f64 {
    let (turn, half) = (x.abs() % 2., x.abs() % 1.);
    let size = libm::sin(PI * half.min(1. - half));
    (if turn > 1. && size != 0. { -size } else { size }) * x.signum()
}

fn cospi(x: f64) -> f64 {
    let turn = x.abs() % 2.;
    libm::sin(PI * (0.5 - turn.min(2. - turn)))
}

fn rootn(x: f64, n: i32) -> f64 {
    if n == 0 || x < 0. && n % 2 == 0 {
        return f64::NAN;
    }
    // The rounding of 1 / n would grow with the exponent, so whole multiples of n leave that first.
    let (fraction, exponent) = libm::frexp(x.abs());
    let size = libm::pow(fraction, 1. / f64::from(n)) * libm::exp2(f64::from(exponent % n) / f64::from(n));
    libm::ldexp(size, exponent / n).copysign(if n % 2 == 0 { 1. } else { x })
}

#[derive(Clone)]
pub struct Maths {
    function: &'static Function,
    kind: Kind,
    flushes: bool,
    pairs: Vec<[f64; 2]>,
}

pub fn entries(device: &Device) -> Vec<Entry> {
    let entry = |function: &'static Function, kind| {
        Entry::new(format!("maths/{kind}/{}", function.name), move |tools| {
            let flushes = !tools.device.keeps_denormals(kind);
            Ok(Maths { function, kind, flushes, pairs: pairs(kind, flushes) })
        })
    };
    let kinds = || KINDS.into_iter().filter(|&kind| device.computes_in(kind));
    FUNCTIONS.iter().flat_map(|function| kinds().map(move |kind| entry(function, kind))).collect()
}

/// Its accuracy is the device's own affair, but programs count on this value.
pub fn native_logarithm_of_zero() -> Maths {
    const FUNCTION: &[Function] = functions! { native_log2 [0., 0., 0.] |x, _| x.log2(); };
    Maths { function: &FUNCTION[0], kind: Kind::Float, flushes: true, pairs: vec![[0., 0.]] }
}

/// Special values, then random ones: any bit pattern, moderate sizes, near 1, and near multiples of pi.
fn pairs(kind: Kind, flushes: bool) -> Vec<[f64; 2]> {
    let (chance, (digits, least)) = (Chance::new(7), kind.precision());
    let greatest = libm::ldexp(2. - libm::ldexp(1., -digits), 1 - least);
    let whole = libm::ldexp(1., digits);
    let special =
        [0., 0.5, 1., 1.5, 2., 3., 88.7, 709.7, whole, greatest, kind.least_normal(), f64::INFINITY, f64::NAN];
    let special = [special, special.map(|x| -x)].concat();
    let random = || {
        let unit = chance.fraction();
        let any = Some(kind.decode(chance.bits(64)).real()).filter(|x| !x.is_nan()).unwrap_or(f64::NAN);
        let near_one = 1. + (2. * unit - 1.).powi(9);
        let size =
            [any, 2. * unit, 40. * unit, (41. * unit - 30.).exp2(), near_one, chance.bits(19) as f64 * FRAC_PI_2];
        chance.pick(&size) * chance.pick(&[1., -1.])
    };
    let held =
        |x: f64| Some(kind.rounded(x)).map_or(x, |x| if flushes && x.abs() < kind.least_normal() { 0. * x } else { x });
    let special_pairs = special.iter().flat_map(|&x| special.iter().map(move |&y| [x, y]));
    special_pairs.chain((0..RANDOM_PAIRS).map(|_| [random(), random()])).map(|pair| pair.map(held)).collect()
}

impl Maths {
    /// The reference is a double itself, and no better than the bound of one.
    fn bound(&self) -> f64 {
        let [half, float, double] = self.function.bounds;
        match self.kind {
            Kind::Half => half,
            Kind::Float => float,
            _ => 2. * double,
        }
    }

    fn error_in_ulp(&self, actual: f64, exact: f64) -> f64 {
        let (digits, least) = self.kind.precision();
        if Number::Real(actual).is_same(Number::Real(self.kind.rounded(exact))) && !actual.is_finite() {
            return 0.;
        }
        if !exact.is_finite() || actual.is_nan() || exact == 0. && actual.is_sign_negative() != exact.is_sign_negative()
        {
            return f64::INFINITY;
        }
        if self.flushes && actual == 0. && exact.abs() <= self.kind.least_normal() {
            return 0.;
        }
        // An infinity counts as the first number past the range.
        let past = libm::ldexp(1., 2 - least).min(f64::MAX);
        libm::ldexp((actual.clamp(-past, past) - exact).abs(), digits - libm::ilogb(exact).max(least))
    }
}

impl Case for Maths {
    fn request(&self) -> Request {
        let (kind, text) = (self.kind, self.function.text);
        let degree = if text.ends_with("n)") { DEGREE } else { "" };
        let source = format!(
            "typedef {kind} T;\nkernel void test(global ulong *out, global const ulong *in) {{\n    \
             size_t i = get_global_id(0);\n    T x = *(global const T *)(in + 2 * i), y = *(global const T *)(in + 2 * i + 1);\n    \
             {degree}\n    *(global T *)(out + i) = {text};\n}}"
        );
        Request::Launch(Launch {
            source: pragmas(&source) + &source,
            items: self.pairs.len(),
            input: words_of(self.pairs.iter().flatten().map(|&x| kind.encode(Number::Real(x)))),
            output_words: 2 * self.pairs.len(),
            ..Launch::default()
        })
    }

    fn objection(&self, output: &[u32]) -> Option<String> {
        self.pairs.iter().enumerate().find_map(|(at, &[x, y])| {
            let (actual, exact) = (self.kind.decode(cell(output, at)).real(), (self.function.reference)(x, y));
            let (error, bound, text) = (self.error_in_ulp(actual, exact), self.bound(), self.function.text);
            (error > bound).then(|| {
                format!("out[{at}] is {actual:?}, not {exact:?}, for {text} with x = {x:?}, y = {y:?}: {error:.1} ULP, of {bound} allowed")
            })
        })
    }

    fn shrunk(&self, fails: Fails) -> Option<Box<dyn Case>> {
        let with = |pairs: &[[f64; 2]]| Some(Box::new(Self { pairs: pairs.into(), ..*self }) as _);
        with(&narrowed(self.pairs.clone(), |pairs| fails(&|| with(pairs))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_counted_in_the_last_place_of_the_type() {
        let maths = native_logarithm_of_zero();
        let ulp = f64::from(f32::EPSILON);
        for (actual, exact, error) in [
            (1. + 3. * ulp, 1., 3.),
            (f64::INFINITY, f32::MAX.into(), 1.),
            (f64::INFINITY, 1e39, 0.),
            (0., 1e-40, 0.),
            (0., -0., f64::INFINITY),
            (f64::NAN, 1., f64::INFINITY),
            (1., f64::NAN, f64::INFINITY),
            (f32::MAX.into(), f64::INFINITY, f64::INFINITY),
        ] {
            assert_eq!(maths.error_in_ulp(actual, exact), error, "{actual} for {exact}");
        }
    }
}

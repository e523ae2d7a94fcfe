//! Elementary functions without branches or calls, so that loops over them vectorize.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use num_traits::Float;
use pulp::Simd;

/// `a * b + c`, fused if the SIMD level supports it.
#[inline(always)]
pub fn fma<S: Simd, T: Float>(a: T, b: T, c: T) -> T {
    if S::IS_SCALAR { a * b + c } else { a.mul_add(b, c) }
}

/// The larger value, as one instruction; `b` if either is NaN.
#[inline(always)]
pub fn max<T: Float>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

/// The smaller value, as one instruction; `b` if either is NaN.
#[inline(always)]
pub fn min<T: Float>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

/// Evaluates a polynomial by Horner's method. `coefficients` are in ascending order of degree.
#[inline(always)]
fn horner<S: Simd, T: Float, const N: usize>(x: T, coefficients: [T; N]) -> T {
    let mut sum = coefficients[N - 1];
    for index in (0..N - 1).rev() {
        sum = fma::<S, T>(sum, x, coefficients[index]);
    }
    sum
}

/// `2^x` for x in [-126, 126], with a relative error of 3e-7.
#[inline(always)]
pub fn exp2_f32<S: Simd>(x: f32) -> f32 {
    #[expect(clippy::approx_constant, reason = "minimax coefficients, not the Taylor series")]
    let series = [1.0, 0.693_147, 0.240_222_42, 0.055_507_336, 0.009_671_513, 0.001_326_472_7];
    approximate_exp2::<S, _>(x, series)
}

/// Like [`exp2_f32`], but accurate to f32 precision.
#[inline(always)]
pub fn precise_exp2_f32<S: Simd>(x: f32) -> f32 {
    const LN_2: f32 = std::f32::consts::LN_2;
    let series =
        [1.0, LN_2, 0.240_226_48, 0.055_503_324, 0.009_618_437, 0.001_339_887_4, 0.000_153_533_62];
    approximate_exp2::<S, _>(x, series)
}

/// `2^x`, given the coefficients of its polynomial approximation on [-1/2, 1/2].
#[inline(always)]
fn approximate_exp2<S: Simd, const N: usize>(x: f32, series: [f32; N]) -> f32 {
    // Adding this rounds to an integer and leaves it, biased, in the low bits.
    const ROUND: f32 = 12_582_912.0 + 127.0;
    let rounded = x + ROUND;
    horner::<S, _, _>(x - (rounded - ROUND), series) * f32::from_bits(rounded.to_bits() << 23)
}

/// `e^x` for x <= 0, clamped below at 2^-40 so that its products are not subnormal.
#[inline(always)]
pub fn exp_f32<S: Simd>(x: f32) -> f32 {
    exp2_f32::<S>(max(x * std::f32::consts::LOG2_E, -40.0))
}

/// The natural logarithm of a positive, normal number, accurate to 2e-7.
#[inline(always)]
pub fn ln_f32<S: Simd>(x: f32) -> f32 {
    let low = std::f32::consts::FRAC_1_SQRT_2.to_bits();
    let bits = x.to_bits().wrapping_add(1f32.to_bits() - low);
    let mantissa = f32::from_bits((bits & ((1 << 23) - 1)) + low);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let series = s * horner::<S, _, _>(s * s, [2.0, 2.0 / 3.0, 0.4, 2.0 / 7.0]);
    fma::<S, _>(((bits >> 23) as i32 - 127) as f32, std::f32::consts::LN_2, series)
}

/// Sums `term(left[i], right[i])` in 16 independent accumulators, so that the loop vectorizes.
#[inline(always)]
pub fn sum_zipped(left: &[f32], right: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let (left_chunks, left_tail) = left.as_chunks::<16>();
    let (right_chunks, right_tail) = right.as_chunks::<16>();
    let mut sums = [0.0; 16];
    for (left, right) in left_chunks.iter().zip(right_chunks) {
        for lane in 0..16 {
            sums[lane] += term(left[lane], right[lane]);
        }
    }
    for (sum, left, right) in itertools::izip!(&mut sums, left_tail, right_tail) {
        *sum += term(*left, *right);
    }
    for width in [8, 4, 2, 1] {
        for lane in 0..width {
            sums[lane] += sums[lane + width];
        }
    }
    sums[0]
}

/// The sum of `values`.
#[inline(always)]
pub fn sum(values: &[f32]) -> f32 {
    sum_zipped(values, values, |value, _| value)
}

/// `e^x` with a relative error of 1e-13; x is clamped to [-700, 700].
#[inline(always)]
pub fn exp<S: Simd>(x: f64) -> f64 {
    const ROUND: f64 = 6_755_399_441_055_744.0 + 1023.0;
    let x = min(max(x, -700.0), 700.0);
    let rounded = fma::<S, _>(x, LOG2_E, ROUND);
    let r = fma::<S, _>(rounded - ROUND, -LN_2, x);
    // The Taylor series in four independent parts, since its latency limits the learning rules.
    let (r2, r4) = (r * r, (r * r) * (r * r));
    let a = horner::<S, _, _>(r4, [1.0, 1.0 / 24.0, 1.0 / 40_320.0]);
    let b = horner::<S, _, _>(r4, [1.0, 1.0 / 120.0, 1.0 / 362_880.0]);
    let c = horner::<S, _, _>(r4, [0.5, 1.0 / 720.0, 1.0 / 3_628_800.0]);
    let d = horner::<S, _, _>(r4, [1.0 / 6.0, 1.0 / 5_040.0, 1.0 / 39_916_800.0]);
    let series = fma::<S, _>(fma::<S, _>(d, r, c), r2, fma::<S, _>(b, r, a));
    series * f64::from_bits(rounded.to_bits() << 52)
}

/// The natural logarithm of a positive, normal number, accurate to 1e-14.
#[inline(always)]
pub fn ln<S: Simd>(x: f64) -> f64 {
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    // Split x into a power of two and a mantissa between 1/sqrt(2) and sqrt(2).
    let low = FRAC_1_SQRT_2.to_bits();
    let bits = x.to_bits().wrapping_add(1f64.to_bits() - low);
    let exponent = f64::from_bits(bits >> 52 | TWO_TO_52.to_bits()) - (TWO_TO_52 + 1023.0);
    let mantissa = f64::from_bits((bits & ((1 << 52) - 1)) + low);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let series = [2.0, 2.0 / 3.0, 0.4, 2.0 / 7.0, 2.0 / 9.0, 2.0 / 11.0, 2.0 / 13.0, 2.0 / 15.0];
    fma::<S, _>(exponent, LN_2, s * horner::<S, _, _>(s * s, series))
}

/// The inverse hyperbolic sine, for |x| below 1e150.
#[inline(always)]
pub fn asinh<S: Simd>(x: f64) -> f64 {
    ln::<S>(x.abs() + fma::<S, _>(x, x, 1.0).sqrt()).copysign(x)
}

/// The hyperbolic tangent.
#[inline(always)]
pub fn tanh<S: Simd>(x: f64) -> f64 {
    1.0 - 2.0 / (exp::<S>(x + x) + 1.0)
}

/// The index of the first maximum.
#[inline(always)]
pub(crate) fn argmax(scores: &[f64]) -> usize {
    let (mut index, mut max_score) = (0, scores[0]);
    for (class, &score) in scores.iter().enumerate().skip(1) {
        index = std::hint::select_unpredictable(score > max_score, class, index);
        max_score = max(score, max_score);
    }
    index
}

#[cfg(test)]
mod tests {
    use pulp::Scalar;

    use super::*;

    #[test]
    fn functions_match_standard_library() {
        for x in (-3000..3000).map(|i| f64::from(i) / 97.0) {
            let x_f32 = x as f32;
            assert!((exp2_f32::<Scalar>(x_f32) / x_f32.exp2() - 1.0).abs() < 4e-7, "{x}");
            let precise = f64::from(precise_exp2_f32::<Scalar>(x_f32));
            assert!((precise / f64::from(x_f32).exp2() - 1.0).abs() < 1.2e-7, "{x}");
            assert!((exp::<Scalar>(x) / x.exp() - 1.0).abs() < 1e-13, "{x}");
            assert!((ln::<Scalar>(x.exp()) - x).abs() < 1e-13, "{x}");
            assert!((ln_f32::<Scalar>(x_f32.exp()) - x_f32).abs() < 4e-7 * (1.0 + x_f32.abs()));
            assert!((asinh::<Scalar>(x.sinh()) - x).abs() < 1e-13, "{x}");
            assert!((tanh::<Scalar>(x) - x.tanh()).abs() < 1e-13, "{x}");
        }
    }
}

//! The one-dimensional transforms at the points 0, 1, -1, 2, -2 and infinity, and their use along both axes. Both
//! sizes of filter share them: a filter and a tile of outputs are polynomials whose lengths add up to 7.

use lungaug_core::simd::{Simd, SimdFloat, Vector, splat};

use crate::product::has_avx512_registers;

/// The side of the inputs that a tile reads.
pub const SPAN: usize = 6;
pub const POINTS: usize = SPAN * SPAN;

/// A tile between the two passes of [`both_axes`]. Callers make one outside their loops, so that it is zeroed once.
pub type Halfway<S, const FROM: usize, const TO: usize> = [[Vector<S>; FROM]; TO];

/// Applies `transform` down the columns of what `read` gives into `rows`, then along those into `write`.
#[inline(always)]
pub fn both_axes<S: Simd, const FROM: usize, const TO: usize>(
    simd: S,
    rows: &mut Halfway<S, FROM, TO>,
    transform: impl Fn([Vector<S>; FROM]) -> [Vector<S>; TO],
    read: impl Fn(usize, usize) -> Vector<S>,
    mut write: impl FnMut(usize, [Vector<S>; TO]),
) {
    each_line::<S, FROM>(
        #[inline(always)]
        |x| {
            let mut column = [splat(simd, 0.0); FROM];
            unrolled::<FROM>(
                #[inline(always)]
                |y| column[y] = read(y, x),
            );
            let column = transform(column);
            unrolled::<TO>(
                #[inline(always)]
                |y| rows[y][x] = column[y],
            );
        },
    );
    each_line::<S, TO>(
        #[inline(always)]
        |y| write(y, transform(rows[y])),
    );
}

/// A loop over a tile's rows or columns. Only AVX-512 has the registers for most of a tile. Elsewhere the tile is in
/// memory anyway, and unrolling adds spills.
#[inline(always)]
fn each_line<S: Simd, const N: usize>(mut body: impl FnMut(usize)) {
    if has_avx512_registers::<S>() {
        return unrolled::<N>(body);
    }
    for index in 0..N {
        body(index);
    }
}

/// An unrolled loop of three, four or six iterations. Left to itself, the compiler does not unroll a long body, and
/// then keeps the whole tile in memory.
#[inline(always)]
fn unrolled<const N: usize>(mut body: impl FnMut(usize)) {
    body(0);
    body(1);
    body(2);
    if N > 3 {
        body(3);
    }
    if N > 4 {
        body(4);
        body(5);
    }
}

/// The input transform, B^T in Lavin and Gray's notation. `near` terms serve the points ±1, and `far` ones ±2.
#[inline(always)]
pub fn input<S: Simd>([a, b, c, d, e, f]: [Vector<S>; SPAN]) -> [Vector<S>; SPAN] {
    let even_near = c.mul_add(-4.0, e);
    let odd_near = b.mul_add(-4.0, d);
    let even_far = e - c;
    let odd_far = d - b;
    [
        (a - c).mul_add(4.0, even_far),
        even_near + odd_near,
        even_near - odd_near,
        odd_far.mul_add(2.0, even_far),
        odd_far.mul_add(-2.0, even_far),
        odd_far.mul_add(-4.0, f - d),
    ]
}

/// A polynomial of three or four coefficients at the points. It transforms the gradient of a tile of outputs.
#[inline(always)]
pub fn evaluate<S: Simd, const N: usize>(terms: [Vector<S>; N]) -> [Vector<S>; SPAN] {
    let a = terms[0];
    let b = terms[1];
    let c = terms[2];
    let last = terms[N - 1];
    let even_near = a + c;
    let even_far = c.mul_add(4.0, a);
    let (odd_near, odd_far) = if N == 4 { (b + last, last.mul_add(4.0, b)) } else { (b, b) };
    [
        a,
        even_near + odd_near,
        even_near - odd_near,
        odd_far.mul_add(2.0, even_far),
        odd_far.mul_add(-2.0, even_far),
        last,
    ]
}

/// The output transform A^T, which is the transpose of [`evaluate`].
#[inline(always)]
pub fn output<S: Simd, const N: usize>([a, b, c, d, e, f]: [Vector<S>; SPAN]) -> [Vector<S>; N] {
    let even_near = b + c;
    let odd_near = b - c;
    let even_far = d + e;
    let odd_far = d - e;
    let mut terms = [odd_far.mul_add(8.0, odd_near); N];
    terms[0] = a + even_near + even_far;
    terms[1] = odd_far.mul_add(2.0, odd_near);
    terms[2] = even_far.mul_add(4.0, even_near);
    terms[N - 1] += f;
    terms
}

/// Scales each point by its Lagrange interpolation weight.
#[inline(always)]
fn weighted<S: Simd>([a, b, c, d, e, f]: [Vector<S>; SPAN]) -> [Vector<S>; SPAN] {
    [a * 0.25, b * (-1.0 / 6.0), c * (-1.0 / 6.0), d * (1.0 / 24.0), e * (1.0 / 24.0), f]
}

/// The filter transform G.
#[inline(always)]
pub fn filter<S: Simd, const N: usize>(taps: [Vector<S>; N]) -> [Vector<S>; SPAN] {
    weighted(evaluate(taps))
}

/// The transpose of [`filter`].
#[inline(always)]
pub fn filter_gradient<S: Simd, const N: usize>(points: [Vector<S>; SPAN]) -> [Vector<S>; N] {
    output(weighted(points))
}

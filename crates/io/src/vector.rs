//! Arithmetic on vectors of three coordinates.

use std::array::from_fn;

pub type Vector = [f64; 3];

pub fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

pub fn plus(a: Vector, b: Vector) -> Vector {
    from_fn(|i| a[i] + b[i])
}

pub fn minus(a: Vector, b: Vector) -> Vector {
    from_fn(|i| a[i] - b[i])
}

pub fn scaled(vector: Vector, factor: f64) -> Vector {
    vector.map(|part| part * factor)
}

pub fn length(vector: Vector) -> f64 {
    dot(vector, vector).sqrt()
}

/// The unit vector at right angles to a slice with these steps along x and y.
pub fn normal(x: Vector, y: Vector) -> Vector {
    cross(x, y).map(|part| part / length(cross(x, y)))
}

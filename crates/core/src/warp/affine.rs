//! Affine maps of voxel coordinates.

use std::array::from_fn;

/// The map `linear * point + offset`, in z, y, x.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    /// The matrix, by rows.
    pub linear: [[f64; 3]; 3],
    /// Where the origin goes.
    pub offset: [f64; 3],
}

impl Affine {
    /// The identity map.
    pub const IDENTITY: Self = Self { linear: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]], offset: [0.0; 3] };

    /// Adds `offset`.
    pub fn translation(offset: [f64; 3]) -> Self {
        Self { offset, ..Self::IDENTITY }
    }

    /// Multiplies each axis by its factor.
    pub fn scaling(factors: [f64; 3]) -> Self {
        Self { linear: from_fn(|i| from_fn(|j| if i == j { factors[i] } else { 0.0 })), offset: [0.0; 3] }
    }

    /// Rotates axis `from` towards axis `towards`.
    pub fn rotation([from, towards]: [usize; 2], degrees: f64) -> Self {
        let (sine, cosine) = degrees.to_radians().sin_cos();
        let mut linear = Self::IDENTITY.linear;
        linear[from][from] = cosine;
        linear[from][towards] = -sine;
        linear[towards][from] = sine;
        linear[towards][towards] = cosine;
        Self { linear, offset: [0.0; 3] }
    }

    /// The composition that applies this map, and then `next`.
    pub fn then(&self, next: &Self) -> Self {
        let linear = from_fn(|i| from_fn(|j| (0..3).map(|k| next.linear[i][k] * self.linear[k][j]).sum()));
        Self { linear, offset: next.point(self.offset) }
    }

    /// The inverse map, or `None` if the matrix is singular. A zero that the matrix's form implies is exact.
    pub fn inverse(&self) -> Option<Self> {
        let entry = |row: usize, column: usize| self.linear[row % 3][column % 3];
        let cofactor =
            |i: usize, j: usize| entry(i + 1, j + 1) * entry(i + 2, j + 2) - entry(i + 1, j + 2) * entry(i + 2, j + 1);
        let determinant: f64 = (0..3).map(|j| entry(0, j) * cofactor(0, j)).sum();
        let linear = from_fn(|i| from_fn(|j| cofactor(j, i) / determinant));
        determinant.is_normal().then(|| Self { linear, offset: [0.0; 3] }.pinned(self.offset, [0.0; 3]))
    }

    /// The same linear part, moved so that it takes `from` to `to`.
    pub fn pinned(&self, from: [f64; 3], to: [f64; 3]) -> Self {
        let moved = self.vector(from);
        Self { linear: self.linear, offset: from_fn(|i| to[i] - moved[i]) }
    }

    /// Maps a point.
    #[inline]
    pub fn point(&self, point: [f64; 3]) -> [f64; 3] {
        let moved = self.vector(point);
        from_fn(|i| moved[i] + self.offset[i])
    }

    /// Maps a difference between points.
    #[inline]
    pub fn vector(&self, vector: [f64; 3]) -> [f64; 3] {
        self.linear.map(|row| row[0] * vector[0] + row[1] * vector[1] + row[2] * vector[2])
    }

    pub(super) fn is_diagonal(&self) -> bool {
        (0..3).all(|i| (0..3).all(|j| i == j || self.linear[i][j] == 0.0))
    }

    /// Whether voxel centres map to whole numbers along this axis, up to the rounding in a sine.
    pub(super) fn is_whole_along(&self, axis: usize) -> bool {
        self.linear[axis].iter().chain([&self.offset[axis]]).all(|value| (value - value.round()).abs() < 1e-9)
    }
}

use std::array::from_fn;

/// Where a grid lies in the patient. Each part is `None` where the file does not define it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Geometry {
    /// Millimetres between voxels along z, y and x.
    pub spacing: Option<[f64; 3]>,
    /// The centre of the first voxel, in LPS millimetres.
    pub origin: Option<[f64; 3]>,
    /// The unit vectors of the z, y and x axes, in LPS.
    pub direction: Option<[[f64; 3]; 3]>,
}

impl Geometry {
    /// The LPS position of the point at z, y, x voxels, if the geometry is complete.
    pub fn point(&self, voxel: [f64; 3]) -> Option<[f64; 3]> {
        let spacing = self.spacing?;
        self.shifted(from_fn(|axis| voxel[axis] * spacing[axis])).origin
    }

    /// The geometry with its origin moved by millimetres along its own z, y and x axes.
    pub fn shifted(self, millimetres: [f64; 3]) -> Self {
        let origin = self.origin.zip(self.direction).map(|(origin, direction)| {
            from_fn(|i| origin[i] + (0..3).map(|axis| direction[axis][i] * millimetres[axis]).sum::<f64>())
        });
        Self { origin, ..self }
    }
}

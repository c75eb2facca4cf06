//! Where in a slice dense tissue is more likely the mediastinum than disease.

use crate::plane::{Plane, Raster, Run};

/// The spine and the aorta lie within this of the midline.
const SPINE_AND_AORTA_MM: f64 = 25.0;
/// The hila lie within this of it.
pub const HILA_MM: f64 = 50.0;

pub struct Mediastinum {
    /// In each row, what lies between the midline and the nearest lung on either side.
    pub between_lungs: Plane,
    /// Bands of columns around the midline.
    pub spine_and_aorta: Plane,
    pub hila: Plane,
}

impl Mediastinum {
    /// That of a slice with this right and left lung, which part at the column `midline`.
    pub fn between([right, left]: &[Plane; 2], midline: f64) -> Self {
        let raster = right.raster;
        let column = (midline as usize).min(raster.size[1]);
        let mut between_lungs = raster.empty();
        for row in right.runs().chunk_by(|a, b| a.row() == b.row()) {
            let innermost = row[row.len() - 1];
            between_lungs.fill(Run::new(innermost.row(), innermost.columns().end.min(column)..column));
        }
        for row in left.runs().chunk_by(|a, b| a.row() == b.row()) {
            let innermost = row[0];
            between_lungs.fill(Run::new(innermost.row(), column..innermost.columns().start.max(column)));
        }
        Self {
            between_lungs,
            spine_and_aorta: band(raster, midline, SPINE_AND_AORTA_MM),
            hila: band(raster, midline, HILA_MM),
        }
    }
}

/// The columns within `reach_mm` of the column `midline`.
pub fn band(raster: Raster, midline: f64, reach_mm: f64) -> Plane {
    let reach = reach_mm / raster.pixel[1];
    let columns = (midline - reach) as usize..raster.size[1].min((midline + reach) as usize + 1);
    raster.paint((0..raster.size[0]).map(|y| Run::new(y, columns.clone())))
}

//! Seeded synthetic chest CT in HU, with labelled lung disease. It serves tests, demos and pictures. It is a cartoon of
//! anatomy, so scores on it say nothing about scores on patients.
//!
//! ```
//! use lungaug_phantom::{Grid, patient};
//!
//! let scan = patient(7, 0, Grid::covering(4, 64));
//! assert_eq!(scan.image.shape(), [4, 64, 64]);
//! assert_eq!(scan.lungs.distinct(), [0, 1, 2]);
//! ```

mod anatomy;
mod disease;
mod space;
mod vessels;

use anatomy::{Anatomy, Tissue};
use disease::Disease;
use lungaug_core::{Geometry, Normals, Sample, Seed, Voxels, filter};
use rayon::prelude::*;
pub use space::Grid;

/// The name of each label. 0 is outside the lung, 1 is normal, and the rest are disease.
pub const LABEL_NAMES: [&str; 7] =
    ["outside", "normal", "ground glass", "consolidation", "reticular", "emphysema", "honeycombing"];

const AIR: f32 = -1000.0;

/// One synthetic scan.
#[derive(Clone, Debug)]
pub struct Phantom {
    /// Whole HU.
    pub image: Voxels<'static, f32>,
    /// Indices into [`LABEL_NAMES`].
    pub labels: Voxels<'static, u8>,
    /// 1 in the right lung and 2 in the left.
    pub lungs: Voxels<'static, u8>,
    /// Where the grid lies.
    pub geometry: Geometry,
}

impl Phantom {
    /// The scan as a sample.
    pub fn into_sample(self) -> Sample<'static> {
        let sample = Sample::new(self.image).and_then(|sample| sample.with_labels(self.labels)?.with_lungs(self.lungs));
        sample
            .and_then(|sample| sample.with_spacing(self.geometry.spacing))
            .expect("a phantom is finite and on one grid")
    }
}

/// Patient `number` of the cohort of `seed`. Build, lung density, lesions, sharpness and noise vary by patient. The
/// anatomy does not depend on the grid.
pub fn patient(seed: u64, number: u64, grid: Grid) -> Phantom {
    let mut draws = Seed::new(seed).index(number).draws();
    let anatomy = Anatomy::draw(&mut draws);
    let disease = Disease::draw(&anatomy, &mut draws);
    let blood = vessels::paint(&anatomy, grid, &mut draws);

    let voxel = |(index, &share): (usize, &f32)| {
        let point = grid.point(blood.position(index));
        match anatomy.tissue(point) {
            Tissue::Other(hu) => (hu, (0, 0)),
            Tissue::Lung(side) => {
                let (label, hu) = disease.at(point);
                (hu + share * (vessels::BLOOD - hu), (label, side))
            }
        }
    };
    let (sharp, (labels, lungs)): (Vec<_>, (Vec<_>, Vec<_>)) = blood.values().par_iter().enumerate().map(voxel).unzip();

    let (blur, noise_hu) = (draws.within(0.4..0.7), draws.within(12.0..35.0) as f32);
    let mut image = Voxels::new(grid.shape, sharp);
    Normals::new(draws.key()).add(image.values_mut(), noise_hu);
    let image = filter::gaussian(&image, [0.0, blur, blur]).map(|hu| hu.round().max(-1024.0));
    Phantom {
        image,
        labels: Voxels::new(grid.shape, labels),
        lungs: Voxels::new(grid.shape, lungs),
        geometry: grid.geometry(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cohort_is_seeded_varied_and_holds_every_class() {
        let grid = Grid::covering(6, 96);
        let cohort: Vec<_> = (0..6).map(|number| patient(1, number, grid)).collect();
        assert_eq!(cohort[0].image, patient(1, 0, grid).image);
        assert_ne!(cohort[0].lungs, cohort[1].lungs);

        let mean_hu = |label: u8| {
            let voxels = cohort.iter().flat_map(|scan| scan.image.values().iter().zip(scan.labels.values()));
            let values: Vec<f32> = voxels.filter(|(_, found)| **found == label).map(|(hu, _)| *hu).collect();
            assert!(values.len() > 200, "{} is too rare", LABEL_NAMES[usize::from(label)]);
            values.iter().sum::<f32>() / values.len() as f32
        };
        let [normal, glass, consolidation, reticular, emphysema, honeycombing] = [1, 2, 3, 4, 5, 6].map(mean_hu);
        assert!((-900.0..-720.0).contains(&normal), "{normal}");
        assert!(emphysema < normal && normal < glass.min(reticular).min(honeycombing) && glass < consolidation);
        for scan in &cohort {
            assert!(
                scan.labels.values().iter().zip(scan.lungs.values()).all(|(label, side)| (*label == 0) == (*side == 0))
            );
        }
    }
}

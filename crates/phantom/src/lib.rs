//! Seeded synthetic chest CT in HU, with labelled lung disease. It serves tests, demos and figures. The anatomy is
//! greatly simplified, so scores on it say nothing about scores on patients.
//!
//! ```
//! use lungaug_phantom::{Grid, patient};
//!
//! // Patient 0 of the cohort with seed 7, as four slices of 64x64 pixels.
//! let scan = patient(7, 0, Grid::covering(4, 64));
//! assert_eq!(scan.image.shape(), [4, 64, 64]);
//! assert_eq!(scan.lungs.distinct(), [0, 1, 2]);
//! ```

mod anatomy;
mod disease;
mod hu;
mod nodules;
mod space;
mod vessels;

use anatomy::{Anatomy, Tissue};
use disease::{Disease, Parenchyma};
use lungaug_core::{Draws, Geometry, Normals, Sample, Seed, Voxels, filter};
use nodules::Nodules;
use rayon::prelude::*;
pub use space::Grid;
use space::Point;

/// The name of each label. 0 is outside the lung, 1 is normal, and the rest are disease.
pub const LABEL_NAMES: [&str; 7] =
    ["outside", "normal", "ground glass", "consolidation", "reticular", "emphysema", "honeycombing"];

/// The name of each label of [`patient_with_nodules`].
pub const NODULE_LABEL_NAMES: [&str; 2] = ["background", "nodule"];

/// The name of each label of [`patient_with_effusion`].
pub const EFFUSION_LABEL_NAMES: [&str; 2] = ["background", "effusion"];

/// One synthetic scan.
#[derive(Clone, Debug)]
pub struct Phantom {
    /// The CT image, in HU rounded to integers.
    pub image: Voxels<'static, f32>,
    /// The label map. Its values are indices into [`LABEL_NAMES`], [`NODULE_LABEL_NAMES`] or [`EFFUSION_LABEL_NAMES`].
    pub labels: Voxels<'static, u8>,
    /// The lung mask: 1 in the right lung and 2 in the left.
    pub lungs: Voxels<'static, u8>,
    /// The spacing, origin and direction of all three arrays.
    pub geometry: Geometry,
}

impl Phantom {
    /// The scan as a [`Sample`], which a pipeline can augment.
    pub fn into_sample(self) -> Sample<'static> {
        Sample::new(self.image)
            .and_then(|sample| sample.with_labels(self.labels))
            .and_then(|sample| sample.with_lungs(self.lungs))
            .and_then(|sample| sample.with_spacing(self.geometry.spacing))
            .expect("a phantom is finite and on one grid")
    }
}

/// Generates patient `number` of the cohort with this `seed`.
///
/// Body size, lung density, lesions, sharpness and noise vary between patients. The anatomy does not depend on the
/// grid.
pub fn patient(seed: u64, number: u64, grid: Grid) -> Phantom {
    let mut draws = Seed::new(seed).index(number).draws();
    let anatomy = Anatomy::random(&mut draws);
    let disease = Disease::random(&anatomy, &mut draws);
    scan(&anatomy, |point| disease.at(point), grid, &mut draws)
}

/// The same chest as [`patient`] gives, with healthy lungs that hold nodules. Only the nodules are labelled.
///
/// The lungs also hold large vessels with the same cross-sections as the nodules, so no single slice tells which is
/// which. The nodules are 16 to 26 mm across, so the slices should be about 5 mm apart or closer.
pub fn patient_with_nodules(seed: u64, number: u64, grid: Grid) -> Phantom {
    let mut draws = Seed::new(seed).index(number).draws();
    let anatomy = Anatomy::random(&mut draws);
    let healthy = Disease::with_lesions(Vec::new(), &mut draws);
    let nodules = Nodules::random(&anatomy, &mut draws);
    let lung_at = |point: Point| Parenchyma {
        label: u8::from(nodules.is_nodule(point)),
        hu: if nodules.is_solid(point) { hu::BLOOD } else { healthy.at(point).hu },
    };
    scan(&anatomy, lung_at, grid, &mut draws)
}

/// The same chest as [`patient`] gives, with healthy lungs and a pleural effusion behind one. Only the effusion is
/// labelled. It is on the right in patients with an even `number`, and on the left in the others.
pub fn patient_with_effusion(seed: u64, number: u64, grid: Grid) -> Phantom {
    let mut draws = Seed::new(seed).index(number).draws();
    let mut anatomy = Anatomy::random(&mut draws);
    anatomy.add_effusion((number % 2) as usize, draws.within(25.0..50.0));
    let healthy = Disease::with_lesions(Vec::new(), &mut draws);
    scan(&anatomy, |point| Parenchyma { label: 0, ..healthy.at(point) }, grid, &mut draws)
}

/// Adds the vessel trees to a chest, and images it.
fn scan(anatomy: &Anatomy, lung_at: impl Fn(Point) -> Parenchyma + Sync, grid: Grid, draws: &mut Draws) -> Phantom {
    let blood = vessels::blood_fraction(anatomy, grid, draws);

    // A voxel's HU, label and lung side, as nested pairs for `unzip`.
    let voxel = |(index, &blood_fraction): (usize, &f32)| {
        let point = grid.point(blood.position(index));
        match anatomy.tissue(point) {
            Tissue::Other(hu) => (hu, (0, 0)),
            Tissue::Effusion => (hu::FLUID, (1, 0)),
            Tissue::Lung(side) => {
                let parenchyma = lung_at(point);
                let hu = parenchyma.hu + blood_fraction * (hu::BLOOD - parenchyma.hu);
                (hu, (parenchyma.label, side))
            }
        }
    };
    let (ideal, (labels, lungs)): (Vec<_>, (Vec<_>, Vec<_>)) = blood.values().par_iter().enumerate().map(voxel).unzip();
    Phantom {
        image: simulate_scanner(Voxels::new(grid.shape, ideal), draws),
        labels: Voxels::new(grid.shape, labels),
        lungs: Voxels::new(grid.shape, lungs),
        geometry: grid.geometry(),
    }
}

/// Adds Gaussian noise, blurs within each slice, and rounds to the values that a scanner stores.
fn simulate_scanner(mut image: Voxels<'static, f32>, draws: &mut Draws) -> Voxels<'static, f32> {
    let blur_sigma = draws.within(0.4..0.7);
    let noise_hu = draws.within(12.0..35.0) as f32;
    Normals::new(draws.key()).add(image.values_mut(), noise_hu);
    filter::gaussian(&image, [0.0, blur_sigma, blur_sigma]).map(|hu| hu.round().max(-1024.0))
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
            let mut voxels = scan.labels.values().iter().zip(scan.lungs.values());
            assert!(voxels.all(|(&label, &side)| (label == 0) == (side == 0)), "exactly the lung is labelled");
        }
    }

    #[test]
    fn nodules_are_as_dense_as_the_vessels_and_far_fewer_voxels() {
        let scan = patient_with_nodules(1, 0, Grid::covering(48, 96));
        assert_eq!(scan.lungs, patient(1, 0, Grid::covering(48, 96)).lungs);
        let voxels = || (0..scan.image.values().len()).filter(|&index| scan.lungs.values()[index] != 0);
        let is_dense = |index: &usize| scan.image.values()[*index] > -100.0;
        let is_nodule = |index: &usize| scan.labels.values()[*index] == 1;
        let dense_nodule = voxels().filter(is_dense).filter(is_nodule).count();
        assert!(dense_nodule > 100 && 3 * dense_nodule > voxels().filter(is_nodule).count());
        assert!(voxels().filter(is_dense).count() > 3 * dense_nodule);
        assert_eq!(scan.labels.histogram()[1], voxels().filter(is_nodule).count(), "they lie in the lungs");
    }
}

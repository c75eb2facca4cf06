//! The figures of one region of the lungs.

use lungaug_core::{Class, Role};
use serde::{Deserialize, Serialize};

use super::tally::Tally;

/// Trapped gas lies strictly below this in expiration.
const GAS_TRAPPING_HU: i32 = -856;
/// The high-attenuation area, both ends included.
const HIGH_ATTENUATION_HU: [i32; 2] = [-600, -250];

/// How a region divides the lung.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RegionKind {
    /// `whole`.
    Whole,
    /// `right` or `left`.
    Side,
    /// The `upper`, `middle` or `lower` third of the volume.
    Third,
    /// The peripheral `rind` or the `core`.
    Depth,
    /// A region of a supplied map.
    Named,
}

/// The figures of one region. Each is `None` where the scan cannot give it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Region {
    /// Its name.
    pub region: String,
    /// How it divides the lung.
    pub kind: RegionKind,
    /// Its volume.
    pub ml: Option<f64>,
    /// Its mass in grams, if -1000 HU weighs nothing and 0 HU weighs 1 g/mL.
    pub mass_g: Option<f64>,
    /// Its mean density.
    pub mean_hu: Option<f64>,
    /// The low-attenuation area: the percent of it that lies strictly below -950 HU.
    pub laa950_percent: Option<f64>,
    /// The 15th percentile of its density, to 1 HU.
    pub perc15_hu: Option<f64>,
    /// Those two after kernel normalisation.
    pub normalised: Option<NormalisedDensity>,
    /// The percent of it that lies strictly below -856 HU, which is gas trapping in an expiratory scan.
    pub laa856_percent: Option<f64>,
    /// The high-attenuation area: the percent of it from -600 to -250 HU.
    pub haa_percent: Option<f64>,
    /// The percent of it that belongs to any class.
    pub labelled_percent: Option<f64>,
    /// The sum of the percentages of the classes that are disease.
    pub disease_percent: Option<f64>,
    /// Each class's part of it.
    pub classes: Vec<ClassFigures>,
}

/// The emphysema figures of a region after [kernel normalisation](crate::Normalisation).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NormalisedDensity {
    /// The percent of it that lies strictly below -950 HU.
    pub laa950_percent: f64,
    /// The 15th percentile of its density, to 1 HU.
    pub perc15_hu: f64,
}

/// The extent of one class in a region.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClassFigures {
    /// Its label.
    pub label: u8,
    /// Its name.
    pub name: String,
    /// Its volume.
    pub ml: Option<f64>,
    /// Its percent of the region's labelled volume.
    pub percent: Option<f64>,
}

/// What turns the tallies of a scan into figures.
pub(super) struct RegionBuilder<'a> {
    pub classes: &'a [Class],
    /// The volume of one voxel, if the spacing is known.
    pub voxel_ml: Option<f64>,
    pub is_hu: bool,
    pub is_normalised: bool,
}

impl RegionBuilder<'_> {
    pub fn region(&self, name: &str, kind: RegionKind, tally: &Tally) -> Region {
        let volume_of = |class: &Class| tally.volume_by_label[usize::from(class.label)];
        let labelled_volume: f64 = self.classes.iter().map(volume_of).sum();
        let class_figures = |class: &Class| ClassFigures {
            label: class.label,
            name: class.name.clone(),
            ml: self.voxel_ml.map(|ml| ml * volume_of(class)),
            percent: percent(volume_of(class), labelled_volume),
        };
        let disease_classes = self.classes.iter().filter(|class| class.role == Some(Role::Disease));
        let disease_volume = disease_classes.map(volume_of).reduce(|sum, volume| sum + volume);

        let ml = self.voxel_ml.map(|ml| ml * tally.volume());
        let plain = self.is_hu.then_some(&tally.plain);
        let mean_hu = plain.and_then(|plain| plain.mean_hu());
        let normalised = tally.normalised.laa950_percent().zip(tally.normalised.perc15_hu());
        let [lowest_high, highest_high] = HIGH_ATTENUATION_HU;
        Region {
            region: name.into(),
            kind,
            ml,
            mass_g: ml.zip(mean_hu).map(|(ml, hu)| ml * (1.0 + hu / 1000.0).max(0.0)),
            mean_hu,
            laa950_percent: plain.and_then(|plain| plain.laa950_percent()),
            perc15_hu: plain.and_then(|plain| plain.perc15_hu()),
            normalised: normalised
                .filter(|_| self.is_normalised)
                .map(|(laa950_percent, perc15_hu)| NormalisedDensity { laa950_percent, perc15_hu }),
            laa856_percent: plain.and_then(|plain| plain.percent_below(GAS_TRAPPING_HU)),
            haa_percent: plain.and_then(|plain| plain.percent_within(lowest_high..highest_high + 1)),
            labelled_percent: percent(labelled_volume, tally.volume()).filter(|_| !self.classes.is_empty()),
            disease_percent: disease_volume.and_then(|volume| percent(volume, labelled_volume)),
            classes: self.classes.iter().map(class_figures).collect(),
        }
    }
}

fn percent(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| 100.0 * part / whole)
}

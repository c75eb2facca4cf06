//! How far two sets of label maps agree, where neither is the truth.

use serde::Serialize;

use super::{ClassBreakdown, ClassResult, Scores};
use crate::{Estimate, Volumes, t_estimate};

/// The agreement in one class. Each figure is a mean over the patients who have the class in either map, with its 95% t
/// interval.
#[derive(Clone, Debug, Serialize)]
pub struct ClassAgreement {
    /// The class's label.
    pub label: u8,
    /// The class's name.
    pub name: String,
    /// Dice. It is 0 for a patient who has the class in only one of the maps.
    pub dice: Estimate,
    /// The second map's volume minus the first's, as a percentage of their mean.
    pub volume_difference_percent: Estimate,
    /// The magnitude of that.
    pub absolute_volume_difference_percent: Estimate,
}

impl ClassBreakdown {
    /// Both volumes in millilitres or, where those are unknown, in pixels.
    fn sizes(&self) -> Volumes {
        self.volumes().unwrap_or(self.pixel_counts())
    }

    /// The volumes that pixels of one millilitre would give, which serve for ratios.
    fn pixel_counts(&self) -> Volumes {
        Volumes { ml: self.pixels as f64, predicted_ml: self.predicted_pixels as f64 }
    }
}

impl Scores {
    /// The agreement in each class that either set of maps has, other than the background.
    pub fn agreement(&self) -> Vec<ClassAgreement> {
        let of_class = |(index, class): (usize, &ClassResult)| {
            let all = self.by_patient.iter().map(|patient| &patient.classes[index]);
            let patients: Vec<&ClassBreakdown> = all.filter(|result| result.sizes().is_present()).collect();
            let mean =
                |value: fn(&ClassBreakdown) -> f64| t_estimate(&Vec::from_iter(patients.iter().copied().map(value)));
            Some(ClassAgreement {
                label: class.label,
                name: class.name.clone(),
                dice: mean(|result| result.dice.unwrap_or(0.0))?,
                volume_difference_percent: mean(|result| result.sizes().difference_percent())?,
                absolute_volume_difference_percent: mean(|result| result.sizes().difference_percent().abs())?,
            })
        };
        self.classes.iter().enumerate().filter(|(_, class)| !class.background).filter_map(of_class).collect()
    }

    /// The predicted volume of these classes over all patients, as a percentage of the reference's. Unless every
    /// patient's millilitres are known, it counts pixels.
    pub fn volume_percent(&self, labels: &[u8]) -> Option<f64> {
        let results = self.by_patient.iter().flat_map(|patient| &patient.classes);
        let chosen: Vec<&ClassBreakdown> = results.filter(|result| labels.contains(&result.label)).collect();
        let in_ml: Option<Volumes> = chosen.iter().map(|result| result.volumes()).sum();
        let total = in_ml.unwrap_or_else(|| chosen.iter().map(|result| result.pixel_counts()).sum());
        (total.ml > 0.0).then(|| 100.0 * total.predicted_ml / total.ml)
    }
}

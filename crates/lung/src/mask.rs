//! Decides what is lung, from a supplied mask, the anatomy and the labels.

use lungaug_core::{Geometry, Remedy, Sample, Voxels, Warning};
use serde::{Deserialize, Serialize};

use crate::labelling::Origin;
use crate::outline::{covers_lungs, is_dark_against_surroundings};
use crate::{Background, Error, Fields, LEFT, Labelling, RIGHT, Result, find, sides};

/// A mask is doubtful if what is an estimate, undecided or added by labels exceeds this fraction of it.
const MAX_UNCERTAIN_FRACTION: f64 = 0.02;
/// It is doubtful if a suspected mass of over this fraction of it is left out.
const MAX_SUSPECTED_FRACTION: f64 = 0.002;
/// It is also doubtful if one side has less than this fraction of it.
const MIN_SIDE_FRACTION: f64 = 0.1;
/// Labels of the whole lung were not drawn on their empty slices, if those hold more than this fraction of the lung.
const MAX_SKIPPED_FRACTION: f64 = 0.05;

/// Where a lung mask comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LungSource {
    /// The user's lung mask.
    Supplied,
    /// HU and anatomy.
    Anatomy,
    /// HU and anatomy, extended by the labels or the model.
    Extended,
    /// The labels or the model, which outline the lung.
    Labels,
}

/// How far to trust a lung mask.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MaskQuality {
    /// Where it comes from.
    pub source: LungSource,
    /// Whether someone should look at it before using its figures. A warning says why.
    pub doubtful: bool,
    /// How much of what the anatomy gave is dense disease, whose border is an estimate.
    pub recovered_percent: Option<f64>,
    /// The dense tissue within the ribs that the anatomy left out and that may be lung, in percent of the lung.
    pub unexplained_percent: Option<f64>,
    /// How much of it labels or a model added to what the anatomy gave.
    pub added_percent: Option<f64>,
    /// The volume of that, once the mask has been measured.
    pub added_ml: Option<f64>,
}

/// The lungs of a scan.
#[derive(Clone, Debug)]
pub struct LungMask {
    /// [`RIGHT`], [`LEFT`] or 0, on the scan's grid.
    pub mask: Voxels<'static, u8>,
    /// Where it comes from, and how far to trust it.
    pub quality: MaskQuality,
    /// Why it is doubtful, if it is.
    pub warnings: Vec<Warning>,
}

/// The dense tissue that the anatomy was unsure of, as fractions of the mask. See [`Fields`].
#[derive(Clone, Copy, Default)]
struct Uncertainty {
    recovered: f64,
    unexplained: f64,
    suspected_masses: f64,
}

impl Uncertainty {
    fn of(found: &Fields) -> Self {
        Self { recovered: found.recovered, unexplained: found.unexplained, suspected_masses: found.suspected_masses }
    }
}

/// What labels or a model added to the anatomy's lungs, as fractions of the mask.
#[derive(Clone, Copy, Default)]
struct Addition {
    all: f64,
    /// The part that is more than a difference of outline.
    distant: f64,
}

impl Addition {
    fn to(found: &Fields, mask: &Voxels<u8>) -> Self {
        let total = mask.values().iter().filter(|&&side| side != 0).count().max(1) as f64;
        let pairs = mask.values().iter().zip(found.mask.values());
        let added = pairs.filter(|&(&side, &anatomy)| (side != 0) & (anatomy == 0)).count();
        Self { all: added as f64 / total, distant: found.count_beyond(mask) as f64 / total }
    }
}

impl LungMask {
    /// The sample's own lung mask with sides, if it has one. Otherwise, what the anatomy and `labelling` show together.
    ///
    /// Where `labelling` outlines the whole lung on some slices only, its other slices become unlabelled. Its
    /// findings outside the lung are never part of the mask.
    pub fn of(sample: &Sample, geometry: &Geometry, mut labelling: Option<&mut Labelling>) -> Result<Self> {
        let mut lungs = Self::before_exclusion(sample, geometry, labelling.as_deref_mut())?;
        if let Some(labelling) = labelling {
            lungs.exclude_extrapulmonary(labelling);
        }
        Ok(lungs)
    }

    /// Takes the findings outside the lung out of the mask.
    pub fn exclude_extrapulmonary(&mut self, labelling: &Labelling) {
        if !labelling.extrapulmonary.is_empty() {
            let findings = labelling.mask_of(&labelling.extrapulmonary);
            for (side, &finding) in self.mask.values_mut().iter_mut().zip(findings.values()) {
                *side *= 1 - finding;
            }
        }
    }

    fn before_exclusion(sample: &Sample, geometry: &Geometry, labelling: Option<&mut Labelling>) -> Result<Self> {
        let labelling = labelling.filter(|labelling| labelling.origin != Origin::LungOnlyModel);
        if let Some(supplied) = sample.lungs() {
            labelling.as_ref().map_or(Ok(()), |labelling| labelling.check_roles(supplied))?;
            return Ok(Self::supplied(sample, geometry, supplied, labelling));
        }
        let mut found = find(sample, geometry);
        if let (Ok(found), Some(labelling)) = (&mut found, &labelling)
            && !labelling.extrapulmonary.is_empty()
        {
            found.explain(&labelling.mask_of(&labelling.extrapulmonary));
        }
        let Some(labelling) = labelling.filter(|labelling| !labelling.has_only_extrapulmonary()) else {
            let found = found?;
            let uncertainty = Uncertainty::of(&found);
            return Ok(Self::new(found.mask, LungSource::Anatomy, Some(uncertainty), None));
        };
        match found {
            Ok(found) if found.mask.values().iter().any(|&side| side != 0) => {
                labelling.check_roles(&found.mask)?;
                Ok(Self::from_anatomy_and_labels(sample, geometry, &found, labelling))
            }
            nothing_found => Self::from_labels_alone(sample, geometry, labelling, nothing_found),
        }
    }

    /// Whether there is no lung.
    pub fn is_empty(&self) -> bool {
        self.mask.values().iter().all(|&side| side == 0)
    }

    fn supplied(sample: &Sample, geometry: &Geometry, lungs: &Voxels<u8>, labelling: Option<&mut Labelling>) -> Self {
        if let Some(labelling) = labelling.filter(|labelling| labelling.is_drawn()) {
            let foreground = labelling.foreground();
            if outlines_lungs(sample, labelling, &foreground, lungs) {
                mark_skipped_slices(labelling, &foreground, lungs);
            }
        }
        Self::new(sides(sample.image(), lungs, geometry), LungSource::Supplied, None, None)
    }

    /// For an image in which the anatomy shows no lung: `found` is an empty mask or an error.
    fn from_labels_alone(
        sample: &Sample,
        geometry: &Geometry,
        labelling: &Labelling,
        found: Result<Fields>,
    ) -> Result<Self> {
        let foreground = labelling.foreground();
        let is_outline = match labelling.background_meaning {
            Some(meaning) => meaning == Background::Outside,
            None => is_dark_against_surroundings(sample.image(), &foreground),
        };
        if is_outline {
            return Ok(Self::new(sides(sample.image(), &foreground, geometry), LungSource::Labels, None, None));
        }
        let empty = found.map_err(|cause| Error::NoOutline(Box::new(cause)))?;
        Ok(Self::new(empty.mask, LungSource::Anatomy, None, None))
    }

    fn from_anatomy_and_labels(
        sample: &Sample,
        geometry: &Geometry,
        found: &Fields,
        labelling: &mut Labelling,
    ) -> Self {
        let uncertainty = Some(Uncertainty::of(found));
        let mut mask = labelling.foreground();
        if !labelling.is_drawn() {
            let extended = found.extended(&mask);
            let addition = Some(Addition::to(found, &extended));
            return Self::new(sides(sample.image(), &extended, geometry), LungSource::Extended, uncertainty, addition);
        }
        let is_outline = outlines_lungs(sample, labelling, &mask, &found.mask);
        if is_outline {
            mark_skipped_slices(labelling, &mask, &found.mask);
        }

        // An outline needs the anatomy only where nobody labelled. Labels of findings need it everywhere.
        let mut uses_anatomy = false;
        let labels_and_anatomy = labelling.map.values().iter().zip(found.mask.values());
        for (lung, (&label, &side)) in mask.values_mut().iter_mut().zip(labels_and_anatomy) {
            let is_added = (side != 0) & (!is_outline | (label == labelling.unlabelled));
            *lung |= u8::from(is_added);
            uses_anatomy |= is_added;
        }
        let mask = sides(sample.image(), &mask, geometry);
        let addition = Some(Addition::to(found, &mask));
        if uses_anatomy {
            Self::new(mask, LungSource::Extended, uncertainty, addition)
        } else {
            Self::new(mask, LungSource::Labels, None, addition)
        }
    }

    /// `uncertainty` is given where the anatomy had a part in the mask, and `addition` where labels could add to it.
    fn new(
        mask: Voxels<'static, u8>,
        source: LungSource,
        uncertainty: Option<Uncertainty>,
        addition: Option<Addition>,
    ) -> Self {
        let doubt = doubt_of_border(uncertainty, addition).or_else(|| uncertainty.and_then(|_| doubt_of_sides(&mask)));
        let quality = MaskQuality {
            source,
            doubtful: doubt.is_some(),
            recovered_percent: uncertainty.map(|uncertainty| 100.0 * uncertainty.recovered),
            unexplained_percent: uncertainty.map(|uncertainty| 100.0 * uncertainty.unexplained),
            added_percent: addition.map(|addition| 100.0 * addition.all),
            added_ml: None,
        };
        let warning = doubt.map(|reason| {
            let message = format!("{reason}; look at the outline, and supply a lung mask if it is wrong");
            Warning::new("doubtful_lungs", message).with_remedy(Remedy::SupplyLungs)
        });
        Self { mask, quality, warnings: warning.into_iter().collect() }
    }
}

fn doubt_of_border(uncertainty: Option<Uncertainty>, addition: Option<Addition>) -> Option<String> {
    let Uncertainty { recovered, unexplained, suspected_masses } = uncertainty.unwrap_or_default();
    let Addition { all, distant } = addition.unwrap_or_default();
    if recovered + unexplained + distant <= MAX_UNCERTAIN_FRACTION {
        let reason = "what may be a mass against the mediastinum or the diaphragm is not in the mask";
        return (suspected_masses > MAX_SUSPECTED_FRACTION).then(|| reason.into());
    }
    let mut reasons = Vec::new();
    if distant > 0.0 {
        reasons.push(format!("the classes add {:.1}% of the mask to the lung that the anatomy shows", 100.0 * all));
    }
    if recovered + unexplained > 0.0 {
        reasons.push(format!(
            "the lung's border is unclear, so {:.1}% of the mask is an estimate and {:.1}% more may be lung",
            100.0 * recovered,
            100.0 * unexplained
        ));
    }
    Some(reasons.join("; "))
}

fn doubt_of_sides(mask: &Voxels<u8>) -> Option<String> {
    let counts = mask.histogram();
    let right = counts[usize::from(RIGHT)] as f64;
    let left = counts[usize::from(LEFT)] as f64;
    let is_one_sided = right.min(left) < MIN_SIDE_FRACTION * (right + left);
    is_one_sided.then(|| "there is little or no aerated lung on one side".into())
}

/// Whether drawn labels cover the whole lung, and not only findings in it.
fn outlines_lungs(sample: &Sample, labelling: &Labelling, foreground: &Voxels<u8>, lungs: &Voxels<u8>) -> bool {
    if let Some(meaning) = labelling.background_meaning {
        return meaning == Background::Outside;
    }
    let sides_and_labels = lungs.values().iter().zip(labelling.map.values());
    let labelled_lung: Vec<u8> =
        sides_and_labels.map(|(&side, &label)| side * u8::from(label != labelling.unlabelled)).collect();
    covers_lungs(sample, foreground, &Voxels::new(lungs.shape(), labelled_lung))
}

/// Marks the empty slices of an outline of the lung as unlabelled, if they hold too much of `lungs` to be its ends.
fn mark_skipped_slices(labelling: &mut Labelling, foreground: &Voxels<u8>, lungs: &Voxels<u8>) {
    if labelling.origin != (Origin::Drawn { is_complete: false }) || labelling.classes.is_empty() {
        return;
    }
    let count = |mask: &Voxels<u8>| mask.values().iter().filter(|&&value| value != 0).count();
    let [depth, height, width] = lungs.shape();
    let empty_slices: Vec<usize> = (0..depth).filter(|&z| count(&foreground.slice(z)) == 0).collect();
    let skipped_lung: usize = empty_slices.iter().map(|&z| count(&lungs.slice(z))).sum();
    if skipped_lung as f64 > MAX_SKIPPED_FRACTION * count(lungs) as f64 {
        for z in empty_slices {
            let slice = &mut labelling.map.values_mut()[z * height * width..][..height * width];
            for label in slice.iter_mut().filter(|label| **label == labelling.background) {
                *label = labelling.unlabelled;
            }
        }
    }
}

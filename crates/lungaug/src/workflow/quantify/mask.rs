//! Settles what is lung, from a supplied mask, the anatomy and the labels.

use lungaug_core::Voxels;
use lungaug_io::{Fault, Scan, Warning};
use lungaug_lung::{Fields, LEFT, RIGHT, covers_lungs, find, is_dark_against_surroundings, sides};
use serde::Serialize;

use super::labelling::{Background, Labelling, Origin};
use crate::Result;

/// A mask is doubtful if dense tissue of this share of it was a guess, or if one side has less than the second share.
const MOST_GUESSED: f64 = 0.02;
const LEAST_SIDE: f64 = 0.1;
/// A map of the whole lung that leaves out slices with this share of it was not drawn on them.
const MOST_SKIPPED: f64 = 0.05;

/// Where a lung mask comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct MaskQuality {
    /// Where it comes from.
    pub source: LungSource,
    /// Whether someone should look at it before using its figures. A warning says why.
    pub doubtful: bool,
    /// How much of what the anatomy gave is dense disease, whose border is an estimate.
    pub recovered_percent: Option<f64>,
    /// The dense tissue within the ribs that the anatomy left out and that may be lung, in percent of the lung.
    pub unexplained_percent: Option<f64>,
}

pub struct LungMask {
    pub mask: Voxels<'static, u8>,
    pub quality: MaskQuality,
    /// The scan's own, and those about the mask.
    pub warnings: Vec<Warning>,
}

impl LungMask {
    /// Slices that a map of the whole lung skips become unlabelled in it.
    pub fn of(scan: &Scan, labelling: Option<&mut Labelling>) -> Result<Self> {
        let (sample, geometry) = (&scan.sample, &scan.space.geometry);
        let labelling = labelling.filter(|labelling| labelling.origin != Origin::LungOnlyModel);
        let with_sides = |mask: &Voxels<u8>| sides(sample.image(), mask, geometry);
        if let Some(supplied) = sample.lungs() {
            if let Some(labelling) = labelling.filter(|labelling| labelling.origin != Origin::Model) {
                outlines(scan, labelling, &labelling.marked(), supplied);
            }
            return Ok(Self::new(scan, with_sides(supplied), LungSource::Supplied, None));
        }
        let (found, labelling) = match (find(sample, geometry), labelling) {
            (Ok(found), Some(labelling)) if found.mask.values().iter().any(|&side| side != 0) => (found, labelling),
            (found, Some(labelling)) => {
                let marked = labelling.marked();
                let is_dark = || is_dark_against_surroundings(sample.image(), &marked);
                return match (labelling.meaning.map_or_else(is_dark, |meaning| meaning == Background::Outside), found) {
                    (true, _) => Ok(Self::new(scan, with_sides(&marked), LungSource::Labels, None)),
                    (false, Ok(empty)) => Ok(Self::new(scan, empty.mask, LungSource::Anatomy, None)),
                    (false, Err(cause)) => Err(Fault::content(format!(
                        "the labels do not outline the lung, and the image cannot: {cause}"
                    ))
                    .into()),
                };
            }
            (found, None) => {
                let Fields { mask, recovered, unexplained, .. } = found?;
                return Ok(Self::new(scan, mask, LungSource::Anatomy, Some([recovered, unexplained])));
            }
        };

        let (mut mask, guesses) = (labelling.marked(), Some([found.recovered, found.unexplained]));
        if labelling.origin == Origin::Model {
            return Ok(Self::new(scan, with_sides(&found.extended(&mask)), LungSource::Extended, guesses));
        }
        let (is_outline, mut is_own) = (outlines(scan, labelling, &mask, &found.mask), true);
        for ((lung, &label), &side) in mask.values_mut().iter_mut().zip(labelling.map.values()).zip(found.mask.values())
        {
            let is_added = (side != 0) & (!is_outline | (label == u8::MAX));
            (*lung, is_own) = (*lung | u8::from(is_added), is_own & !is_added);
        }
        let (source, guesses) = if is_own { (LungSource::Labels, None) } else { (LungSource::Extended, guesses) };
        Ok(Self::new(scan, with_sides(&mask), source, guesses))
    }

    /// `guesses` are the recovered and the unexplained share of a mask that the anatomy gave.
    fn new(scan: &Scan, mask: Voxels<'static, u8>, source: LungSource, guesses: Option<[f64; 2]>) -> Self {
        let [recovered_percent, unexplained_percent] = [0, 1].map(|kind| guesses.map(|shares| 100.0 * shares[kind]));
        let counts = mask.histogram();
        let [right, left] = [RIGHT, LEFT].map(|side| counts[usize::from(side)] as f64);
        let doubt = match guesses {
            Some([recovered, unexplained]) if recovered + unexplained > MOST_GUESSED => Some(format!(
                "dense tissue hides the lung's border, so {:.1}% of the mask is an estimate and {:.1}% more may be lung",
                100.0 * recovered,
                100.0 * unexplained
            )),
            Some(_) if right.min(left) < LEAST_SIDE * (right + left) => {
                Some("there is little or no aerated lung on one side".into())
            }
            _ => None,
        };
        let quality = MaskQuality { source, doubtful: doubt.is_some(), recovered_percent, unexplained_percent };
        let remedy = "look at the outline, and give a mask with --lungs if it is wrong";
        let doubt = doubt.map(|cause| Warning::new("doubtful_lungs", format!("{cause}; {remedy}")));
        Self { mask, quality, warnings: scan.warnings.iter().cloned().chain(doubt).collect() }
    }
}

/// Whether a label map covers the lung. If so, the slices of `lungs` that it skips become unlabelled in it.
fn outlines(scan: &Scan, labelling: &mut Labelling, marked: &Voxels<u8>, lungs: &Voxels<u8>) -> bool {
    let count = |mask: &Voxels<u8>| mask.values().iter().filter(|&&value| value != 0).count() as f64;
    let looked_at =
        lungs.values().iter().zip(labelling.map.values()).map(|(&side, &label)| side * u8::from(label != u8::MAX));
    let covers = || covers_lungs(&scan.sample, marked, &Voxels::new(lungs.shape(), looked_at.collect::<Vec<_>>()));
    let is_outline = labelling.meaning.map_or_else(covers, |meaning| meaning == Background::Outside);
    let [depth, height, width] = lungs.shape();
    if is_outline && labelling.origin == (Origin::Drawn { is_complete: false }) {
        let skipped: Vec<usize> = (0..depth).filter(|&z| count(&marked.slice(z)) == 0.0).collect();
        if skipped.iter().map(|&z| count(&lungs.slice(z))).sum::<f64>() > MOST_SKIPPED * count(lungs) {
            skipped
                .iter()
                .for_each(|z| labelling.map.values_mut()[z * height * width..][..height * width].fill(u8::MAX));
        }
    }
    is_outline
}

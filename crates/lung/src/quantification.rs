//! The figures of a scan. What the scan cannot support is withheld, with a warning that says why.

use lungaug_core::ndarray::{Axis, Zip};
use lungaug_core::{Remedy, Sample, Voxels, Warning, counted};
use serde::{Deserialize, Serialize};

use crate::findings::findings;
use crate::measure::Measurement;
use crate::noise::noise_hu;
use crate::normalisation::normalise;
use crate::{
    Acquisition, Error, Finding, LOW_ATTENUATION_HU, Labelling, LungMask, LungSource, MaskQuality, Measures,
    OrientationConflict, Region, RegionKind, RegionMap, Result, Stack, cell_votes, check_orientation, find, is_hu,
    measure,
};

/// No human lungs hold this much, so a larger volume means that the spacing or the mask is wrong.
const MAX_LUNG_ML: f64 = 15_000.0;
/// A scan gets a warning if its kernel and noise add this many points to LAA-950.
const MAX_KERNEL_EFFECT: f64 = 2.0;

/// What the percentages of classes refer to. Only with the first do classes have volumes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// The lung's volume.
    Lung,
    /// The lung in the slices that have labels.
    LabelledSlices,
    /// The cells that are at least half lung.
    Cells,
}

/// The figures and the maps of one scan.
#[derive(Clone, Debug)]
pub struct Quantification {
    /// The whole lung first, then the sides and the thirds where the orientation is known and fits the anatomy, the
    /// rind and the core where the spacing is known, and last the supplied regions.
    pub regions: Vec<Region>,
    /// Each finding in the whole scan.
    pub findings: Vec<Finding>,
    /// What the image shows of its acquisition. What only a file can state is left open.
    pub acquisition: Acquisition,
    /// For a scan in HU, the lowest HU of each bin, and its percent of the lung.
    pub histogram: Vec<[f64; 2]>,
    /// Whether volumes are estimates, since the slices have gaps.
    pub volume_is_estimate: bool,
    /// What the percentages of the classes refer to.
    pub percent_of: Basis,
    /// How many slices have labelled lung, if some with lung have none.
    pub labelled_slices: Option<usize>,
    /// The lung mask.
    pub lungs: Voxels<'static, u8>,
    /// Where the lung mask comes from, and how far to trust it.
    pub quality: MaskQuality,
    /// The classes within the lungs and the findings outside them, if there were labels.
    pub labels: Option<Voxels<'static, u8>>,
    /// What a user should know before trusting the figures.
    pub warnings: Vec<Warning>,
}

/// What is known of the lungs of one scan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LungSummary {
    /// Their volume, where the scan has a spacing and more than one slice.
    pub lung_ml: Option<f64>,
    /// Whether the volume is an estimate, since the slices have gaps.
    pub volume_is_estimate: bool,
    /// Where the mask comes from, and how far to trust it.
    pub lungs: MaskQuality,
    /// What a user should know about it.
    pub warnings: Vec<Warning>,
}

impl AsRef<[Warning]> for LungSummary {
    fn as_ref(&self) -> &[Warning] {
        &self.warnings
    }
}

/// The volume of a lung mask, and whether its labels are known to be right and left. An empty mask is no error.
pub fn summarise(sample: &Sample, stack: &Stack, lungs: &LungMask) -> Result<LungSummary> {
    check_for_room_air(sample, &lungs.mask)?;
    let mut warnings = lungs.warnings.clone();
    let mut lung_ml = match measure(sample, &lungs.mask, &lungs.mask, &[], stack) {
        Ok(measures) => measures.regions[0].ml,
        Err(Error::NoLung) => {
            warnings.push(Warning::new("no_lung", "the image shows no lung, so the mask is empty"));
            stack.voxel_ml().map(|_| 0.0)
        }
        Err(error) => return Err(error),
    };
    if let Some(warning) = check_volume(sample, stack, lungs.quality.source, lung_ml)? {
        warnings.push(warning);
        lung_ml = None;
    }
    if !stack.has_sides() {
        warnings.push(sides_unknown("label 1 is the lung on the image's left"));
    } else if let Some(conflict) = check_orientation(sample, stack.geometry(), &lungs.mask) {
        warnings.push(wrong_orientation(conflict, "labels 1 and 2 may not be the right and the left lung"));
    }
    let volume_is_estimate = stack.has_gaps() && lung_ml.is_some();
    Ok(LungSummary { lung_ml, volume_is_estimate, lungs: with_added_ml(lungs.quality, lung_ml), warnings })
}

/// Measures the lungs, and each class of `labelling` in them. `labelling` is the one that `lungs` was made with.
///
/// Each of `named_regions` that lies in the lungs gets every figure too.
pub fn quantify(
    sample: &Sample,
    stack: &Stack,
    lungs: LungMask,
    mut labelling: Option<Labelling>,
    mut named_regions: Option<RegionMap>,
) -> Result<Quantification> {
    check_for_room_air(sample, &lungs.mask)?;
    let coverage = match &labelling {
        Some(labelling) if labelling.is_drawn() => Coverage::of(sample, labelling, &lungs),
        _ => Coverage::COMPLETE,
    };
    let percent_of = if labelling.as_ref().is_some_and(|labelling| labelling.cell_side.is_some()) {
        Basis::Cells
    } else if coverage.labelled_slices.is_some() {
        Basis::LabelledSlices
    } else {
        Basis::Lung
    };

    let LungMask { mask, quality, mut warnings } = lungs;
    let mut findings = labelling.as_ref().map_or(Vec::new(), |labelling| findings(sample, stack, &mask, labelling));
    let votes = labelling.as_mut().and_then(|labelling| confine_and_vote(sample, &mask, labelling));
    warnings.extend(labelling.iter_mut().flat_map(|labelling| labelling.warnings.drain(..)));
    warnings.extend(named_regions.iter_mut().flat_map(|regions| regions.keep_lung_regions(&mask)));

    let geometry = stack.geometry();
    let image_in_hu = is_hu(sample).then(|| sample.image());
    let noise_hu = image_in_hu.and_then(|image| noise_hu(image, &mask, geometry));
    let (normalisation, normalised) = image_in_hu.and_then(|image| normalise(image, &mask, geometry, noise_hu)).unzip();
    let measurement = Measurement {
        sample,
        normalised: normalised.as_ref(),
        lungs: &mask,
        labels: votes.as_ref().or(labelling.as_ref().map(Labelling::map)).unwrap_or(&mask),
        classes: labelling.as_ref().map_or(&[], |labelling| &labelling.classes),
        stack,
    };
    let maps: Vec<RegionMap> = RegionMap::by_depth(&mask, geometry).into_iter().chain(named_regions).collect();
    let Measures { mut regions, histogram } = measurement.of_regions(&maps)?;

    let conflict = check_orientation(sample, geometry, &mask);
    let has_sides = conflict.is_none();
    warnings.extend(conflict.map(|conflict| wrong_orientation(conflict, "there are no sides or thirds")));
    regions.retain(|region| has_sides || !matches!(region.kind, RegionKind::Side | RegionKind::Third));
    let wrong_spacing = check_volume(sample, stack, quality.source, regions[0].ml)?;
    let has_volume = coverage.is_mask_complete && wrong_spacing.is_none();
    warnings.extend(wrong_spacing);
    for region in &mut regions {
        region.ml = region.ml.filter(|_| has_volume);
        region.mass_g = region.mass_g.filter(|_| has_volume);
        if !coverage.is_mask_complete || percent_of == Basis::Cells {
            region.labelled_percent = None;
        }
        for class in &mut region.classes {
            class.ml = class.ml.filter(|_| has_volume && percent_of == Basis::Lung);
        }
    }
    for finding in &mut findings {
        finding.ml = finding.ml.filter(|_| has_volume && coverage.labelled_slices.is_none());
        finding.right_ml = finding.right_ml.filter(|_| has_sides && finding.ml.is_some());
        finding.left_ml = finding.left_ml.filter(|_| has_sides && finding.ml.is_some());
    }
    warnings.extend(limitations(sample, stack, coverage.labelled_slices));
    warnings.extend(kernel_effect(&regions[0]));

    Ok(Quantification {
        quality: with_added_ml(quality, regions[0].ml),
        regions,
        findings,
        acquisition: Acquisition {
            slice_spacing_mm: stack.voxel_ml().and(geometry.spacing).map(|mm| mm[sample.frame().slice_axis()]),
            noise_hu,
            sharpness: normalisation.map(|normalisation| normalisation.sharpness()),
            normalisation,
            ..Acquisition::default()
        },
        histogram,
        volume_is_estimate: stack.has_gaps() && has_volume,
        percent_of,
        labelled_slices: coverage.labelled_slices,
        lungs: mask,
        labels: labelling.map(|labelling| labelling.map),
        warnings,
    })
}

/// Confines `labelling` to the lungs. If it counts cells, returns the map with one voxel for each.
fn confine_and_vote(sample: &Sample, lungs: &Voxels<u8>, labelling: &mut Labelling) -> Option<Voxels<'static, u8>> {
    if let Some(cell_labels) = labelling.cell_labels.take() {
        labelling.map = cell_labels;
    }
    labelling.confine_to(lungs);
    labelling.cell_side.map(|side| cell_votes(&labelling.map, lungs, sample.frame(), side, labelling.unlabelled))
}

fn with_added_ml(quality: MaskQuality, lung_ml: Option<f64>) -> MaskQuality {
    let added_ml = quality.added_percent.zip(lung_ml).map(|(percent, ml)| percent * ml / 100.0);
    MaskQuality { added_ml, ..quality }
}

/// How much of the lung drawn labels reach.
struct Coverage {
    /// How many slices have labelled lung, if the labels are sparse.
    labelled_slices: Option<usize>,
    /// Whether the lung mask has the lung of every slice, drawn or not.
    is_mask_complete: bool,
}

impl Coverage {
    const COMPLETE: Self = Self { labelled_slices: None, is_mask_complete: true };

    fn of(sample: &Sample, labelling: &Labelling, lungs: &LungMask) -> Self {
        let axis = Axis(sample.frame().slice_axis());
        let mut slices_with_lung = 0;
        let mut labelled_slices = 0;
        let mut has_undrawn_slice = false;
        for (labels, sides) in labelling.map.view().axis_iter(axis).zip(lungs.mask.view().axis_iter(axis)) {
            let mut has_lung = false;
            let mut has_labelled_lung = false;
            let mut is_drawn = false;
            Zip::from(labels).and(sides).for_each(|&label, &side| {
                let is_labelled = label != labelling.unlabelled;
                has_lung |= side != 0;
                has_labelled_lung |= (side != 0) & is_labelled;
                is_drawn |= is_labelled;
            });
            slices_with_lung += usize::from(has_lung);
            labelled_slices += usize::from(has_labelled_lung);
            has_undrawn_slice |= !is_drawn;
        }
        // Without HU, nothing shows the lung in the slices that were not drawn.
        let is_mask_partial = has_undrawn_slice && lungs.quality.source == LungSource::Labels && !is_hu(sample);
        let is_sparse = is_mask_partial || labelled_slices < slices_with_lung;
        Self { labelled_slices: is_sparse.then_some(labelled_slices), is_mask_complete: !is_mask_partial }
    }
}

/// Fails if most rows of the image start and end in free air that the mask holds.
fn check_for_room_air(sample: &Sample, lungs: &Voxels<u8>) -> Result<()> {
    let width = lungs.shape()[2];
    let rows = lungs.values().chunks(width).zip(sample.image().values().chunks(width));
    let is_in_air =
        |(sides, hu): &(&[u8], &[f32])| [0, width - 1].iter().all(|&x| sides[x] != 0 && hu[x] < LOW_ATTENUATION_HU);
    let holds_room = is_hu(sample) && 2 * rows.clone().filter(is_in_air).count() > rows.len();
    if holds_room { Err(Error::MaskOfRoomAir) } else { Ok(()) }
}

/// A volume that no lungs have is an error where the anatomy shows lungs of a possible size, since the mask is then
/// wrong. Otherwise the spacing may be, which the warning says.
fn check_volume(sample: &Sample, stack: &Stack, source: LungSource, lung_ml: Option<f64>) -> Result<Option<Warning>> {
    let Some(ml) = lung_ml.filter(|&ml| ml > MAX_LUNG_ML) else { return Ok(None) };
    let anatomy_ml = || {
        let lungs = find(sample, stack.geometry()).ok()?.mask;
        measure(sample, &lungs, &lungs, &[], stack).ok()?.regions[0].ml
    };
    if source != LungSource::Anatomy && anatomy_ml().is_some_and(|ml| ml <= MAX_LUNG_ML) {
        return Err(Error::ImpossibleMask { litres: ml / 1000.0 });
    }
    let message = format!(
        "the lungs would hold over {} litres, which no lungs do, so there are no volumes; check the image's spacing and \
         the lung mask",
        MAX_LUNG_ML / 1000.0
    );
    Ok(Some(Warning::new("impossible_volume", message).with_remedy(Remedy::StateSpacing)))
}

fn kernel_effect(whole: &Region) -> Option<Warning> {
    let plain = whole.laa950_percent?;
    let normalised = whole.normalised?.laa950_percent;
    (plain - normalised > MAX_KERNEL_EFFECT).then(|| {
        let message = format!(
            "a sharp kernel or noise raises LAA-950 from {normalised:.1}% to {plain:.1}%; compare scans by the normalised \
             figures"
        );
        Warning::new("sharp_kernel", message)
    })
}

fn sides_unknown(consequence: &str) -> Warning {
    let message = format!("the image does not state its orientation in the patient, so {consequence}");
    Warning::new("sides_unknown", message).with_remedy(Remedy::StateOrientation)
}

fn wrong_orientation(conflict: OrientationConflict, consequence: &str) -> Warning {
    let message = format!(
        "the header's orientation does not fit the anatomy: by the header, {conflict}; so {consequence}; state the true \
         orientation"
    );
    Warning::new("wrong_orientation", message).with_remedy(Remedy::StateOrientation)
}

/// Why figures are missing or inexact.
fn limitations(sample: &Sample, stack: &Stack, labelled_slices: Option<usize>) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if stack.voxel_ml().is_none() {
        let message = "a volume needs a spacing and several slices, so there are percentages only";
        let warning = Warning::new("no_volume", message);
        let is_one_slice = sample.frame().shape.contains(&1);
        warnings.push(if is_one_slice { warning } else { warning.with_remedy(Remedy::StateSpacing) });
    }
    if stack.has_gaps() {
        let message = "the slices are far apart or uneven, so volumes are estimates from their gaps";
        warnings.push(Warning::new("estimated_volume", message));
    }
    if !stack.has_sides() {
        warnings.push(sides_unknown("there are no sides or thirds"));
    }
    if !is_hu(sample) {
        let message = "the values are not HU, so there are no densities";
        warnings.push(Warning::new("not_hu", message).with_remedy(Remedy::StateUnits));
    }
    if let Some(count) = labelled_slices {
        let message = format!("the classes' figures are those of the {}", counted(count, "labelled slices"));
        warnings.push(Warning::new("sparse_labels", message));
    }
    warnings
}

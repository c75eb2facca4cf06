//! The figures of one scan in memory.

use std::path::PathBuf;

use lungaug_core::ndarray::{Axis, Zip};
use lungaug_core::{Voxels, counted};
use lungaug_io::{ReadOptions, Scan, Warning};
use lungaug_lung::{Measures, Region, Stack, cell_votes, measure};
use lungaug_models::Predictor;
use lungaug_report::NOTICE;
use serde::Serialize;

use super::labelling::{Background, Labelling, Origin};
use super::mask::{LungMask, LungSource, MaskQuality};
use crate::workflow::cohort::FORMAT;
use crate::{Listener, Result};

/// What `summary.json` holds for one scan.
#[derive(Clone, Debug, Serialize)]
pub struct QuantifySummary {
    /// The version of this layout.
    pub format: u32,
    /// That this is a research tool.
    pub notice: &'static str,
    /// The volume of the whole lung, where it is known.
    pub lung_ml: Option<f64>,
    /// Whether volumes are estimates, since the slices have gaps.
    pub volume_is_estimate: bool,
    /// What the percentages of the classes are shares of.
    pub percent_of: Basis,
    /// How many slices have labelled lung, if some with lung have none.
    pub labelled_slices: Option<usize>,
    /// Where the lung mask comes from, and how far to trust it.
    pub lungs: MaskQuality,
    /// The whole lung first, then the sides and the thirds where the geometry gives them.
    pub regions: Vec<Region>,
    /// What the figures were made from.
    pub provenance: Provenance,
    /// What a user should know before trusting them.
    pub warnings: Vec<Warning>,
}

/// What the percentages of classes are shares of. Only with the first do classes have volumes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// The lung's volume.
    Lung,
    /// The lung in the slices that have labels.
    LabelledSlices,
    /// The cells that are at least half lung.
    Cells,
}

/// What figures were made from. A scan in memory has no paths.
#[derive(Clone, Debug, Default, Serialize)]
#[allow(missing_docs)]
pub struct Provenance {
    pub version: &'static str,
    #[serde(serialize_with = "crate::workflow::path_text::optional")]
    pub image: Option<PathBuf>,
    #[serde(serialize_with = "crate::workflow::path_text::optional")]
    pub labels: Option<PathBuf>,
    #[serde(serialize_with = "crate::workflow::path_text::optional")]
    pub lungs: Option<PathBuf>,
    #[serde(serialize_with = "crate::workflow::path_text::optional")]
    pub model: Option<PathBuf>,
    pub shape_zyx: [usize; 3],
    pub spacing_zyx_mm: Option<[f64; 3]>,
}

/// The figures and the maps of one scan.
#[derive(Clone, Debug)]
pub struct Quantified {
    /// The figures.
    pub summary: QuantifySummary,
    /// 1 in the right lung and 2 in the left.
    pub lungs: Voxels<'static, u8>,
    /// The classes within the lungs, if there were labels or a model.
    pub labels: Option<Voxels<'static, u8>>,
    /// For a scan in HU, the lowest HU of each bin, and its percent of the lung.
    pub histogram: Vec<[f64; 2]>,
}

impl AsRef<[Warning]> for QuantifySummary {
    fn as_ref(&self) -> &[Warning] {
        &self.warnings
    }
}

pub fn stack_of(scan: &Scan) -> Stack {
    Stack::new(scan.sample.frame().shape, scan.space.geometry, &scan.space.gaps())
}

/// Quantifies a scan in memory, with the classes of `model` or else with its own labels, if it has any.
///
/// `read_options` and `background` speak of those labels: their names, which are disease, empty slices, cells, and what 0 is.
pub fn quantify_scan(
    scan: &Scan,
    model: Option<&mut Predictor>,
    read_options: &ReadOptions,
    background: Option<Background>,
    listener: Listener,
) -> Result<Quantified> {
    let (sample, frame, stack) = (&scan.sample, scan.sample.frame(), stack_of(scan));
    // A model that has seen only lung has no say in the mask, and need not look outside it.
    let settled = model.as_ref().filter(|model| model.run().lung_only).map(|_| LungMask::of(scan, None)).transpose()?;
    let mut labelling = match model {
        Some(model) => Some(Labelling::predicted(model, scan, settled.as_ref().map(|lungs| &lungs.mask), listener)?),
        None => Labelling::drawn(scan, read_options, background)?,
    };
    let LungMask { mask: lungs, quality, mut warnings } =
        settled.map_or_else(|| LungMask::of(scan, labelling.as_mut()), Ok)?;
    let (mut percent_of, mut labelled_slices, mut has_volume) = (Basis::Lung, None, true);
    let Measures { mut regions, histogram } = match &mut labelling {
        None => measure(sample, &lungs, &lungs, &[], &stack)?,
        Some(labelling) => {
            if matches!(labelling.origin, Origin::Drawn { .. }) {
                let [with_lung, labelled, skipped] = count_slices(&labelling.map, &lungs, frame.slice_axis());
                labelled_slices = (labelled < with_lung).then_some(labelled);
                // Without HU, nothing shows the lung in the slices that were not drawn.
                if quality.source == LungSource::Labels && !lungaug_lung::is_hu(sample) && skipped > 0 {
                    (labelled_slices, has_volume) = (Some(labelled), false);
                }
                percent_of = labelled_slices.map_or(Basis::Lung, |_| Basis::LabelledSlices);
                if read_options.cells > 0 {
                    lungaug_dataset::label_cells(
                        &mut labelling.map,
                        Some(&lungs),
                        frame,
                        read_options.cells,
                        &read_options.scheme,
                    )?;
                }
            }
            labelling.confine(&lungs);
            warnings.append(&mut labelling.warnings);
            let votes =
                (labelling.cells > 0).then(|| cell_votes(&labelling.map, &lungs, frame, labelling.cells, u8::MAX));
            percent_of = if votes.is_some() { Basis::Cells } else { percent_of };
            measure(sample, &lungs, votes.as_ref().unwrap_or(&labelling.map), &labelling.classes, &stack)?
        }
    };
    for region in &mut regions {
        region.ml = region.ml.filter(|_| has_volume);
        region.labelled_percent = region.labelled_percent.filter(|_| has_volume && percent_of != Basis::Cells);
        region.classes.iter_mut().for_each(|class| class.ml = class.ml.filter(|_| percent_of == Basis::Lung));
    }
    warnings.extend(limits(scan, &stack, labelled_slices));
    let summary = QuantifySummary {
        format: FORMAT,
        notice: NOTICE,
        lung_ml: regions[0].ml,
        volume_is_estimate: stack.has_gaps() && has_volume,
        percent_of,
        labelled_slices,
        lungs: quality,
        regions,
        provenance: Provenance {
            version: env!("CARGO_PKG_VERSION"),
            shape_zyx: frame.shape,
            spacing_zyx_mm: frame.spacing,
            ..Provenance::default()
        },
        warnings,
    };
    Ok(Quantified { summary, lungs, labels: labelling.map(|labelling| labelling.map), histogram })
}

/// How many slices have lung, how many have labelled lung, and how many nobody drew.
fn count_slices(labels: &Voxels<u8>, lungs: &Voxels<u8>, axis: usize) -> [usize; 3] {
    let (labels, lungs, mut counts) = (labels.view(), lungs.view(), [0; 3]);
    for (labels, lungs) in labels.axis_iter(Axis(axis)).zip(lungs.axis_iter(Axis(axis))) {
        let seen = Zip::from(labels).and(lungs).fold([false; 3], |[lung, labelled, drawn], &label, &side| {
            [lung | (side != 0), labelled | (side != 0) & (label != u8::MAX), drawn | (label != u8::MAX)]
        });
        counts.iter_mut().zip([seen[0], seen[1], !seen[2]]).for_each(|(count, is_one)| *count += usize::from(is_one));
    }
    counts
}

/// Why figures are missing or inexact.
fn limits(scan: &Scan, stack: &Stack, labelled_slices: Option<usize>) -> impl Iterator<Item = Warning> {
    let is_hu = lungaug_lung::is_hu(&scan.sample);
    let sparse =
        format!("the classes' figures are those of the {}", counted(labelled_slices.unwrap_or(0), "labelled slices"));
    let limits = [
        (
            stack.voxel_ml().is_none(),
            "no_volume",
            "a volume needs a spacing and several slices, so there are percentages only",
        ),
        (
            stack.has_gaps(),
            "estimated_volume",
            "the slices are far apart or uneven, so volumes are estimates from their gaps",
        ),
        (
            !stack.has_sides(),
            "sides_unknown",
            "the image does not say how it lies in the patient, so there are no sides or thirds",
        ),
        (!is_hu, "not_hu", "the values are not HU, so there are no densities; see --hu-offset"),
        (labelled_slices.is_some(), "sparse_labels", &sparse),
    ];
    limits.map(|(applies, code, message)| applies.then(|| Warning::new(code, message))).into_iter().flatten()
}

//! Turns a case into samples at the target spacing: its labelled slices for a 2D network, or its volume for a 3D one.

use lungaug_core::{Sample, SidedLabels};

use super::majority::resize_by_majority;
use crate::{Classes, Domain, Plan, Result};

pub struct PreprocessedCase {
    /// Each sample, after the index of its first slice.
    pub samples: Vec<(usize, Sample<'static>)>,
    /// The image as it was acquired, if that was asked for.
    pub acquired: Option<Sample<'static>>,
}

impl PreprocessedCase {
    /// The case must be in the network's axis order.
    pub fn new(mut case: Sample, plan: &Plan, keeps_acquired: bool) -> Result<Self> {
        case.laterality.labels.clone_from(&plan.laterality.labels);
        // The lung mask only guides where patches are cropped, so a flip need not swap its sides.
        case.laterality.lungs = SidedLabels::default();
        case.fill_label = plan.classes.unused_label();
        if case.is_roi() {
            plan.mark_as_roi(&mut case);
        }

        let indices = plan.classes.indices();
        let is_class = |label: u8| indices[usize::from(label)] != Classes::NONE;
        let is_labelled =
            |sample: &Sample| sample.labels().is_some_and(|labels| labels.hard().distinct().into_iter().any(is_class));
        let resized = |mut sample: Sample| {
            plan.preprocessing.resize(sample.frame()).resample(&mut sample);
            sample.into_owned()
        };
        let samples = if !plan.is_3d() {
            let slices = (0..case.frame().shape[0]).map(|z| (z, case.slice(z)));
            slices.filter(|(_, slice)| is_labelled(slice)).map(|(z, slice)| (z, resized(slice))).collect()
        } else if let Some(labels) = case.labels().filter(|_| is_labelled(&case)) {
            let volume = resized(case.borrowed());
            let labels = resize_by_majority(&labels.hard(), volume.frame().shape, is_class);
            vec![(0, volume.with_labels(labels)?)]
        } else {
            Vec::new()
        };
        let acquired = (keeps_acquired && !samples.is_empty()).then(|| image_alone(case)).transpose()?;
        Ok(Self { samples, acquired })
    }
}

fn image_alone(case: Sample) -> Result<Sample<'static>> {
    let (scale, spacing) = (case.scale, case.frame().spacing);
    let (image, ..) = case.into_parts();
    let mut sample = Sample::new(image.into_owned())?.with_spacing(spacing)?;
    sample.scale = scale;
    Ok(sample)
}

impl Plan {
    /// An ROI is too small to show where air lies, so it takes the scale of the data set.
    pub(super) fn mark_as_roi(&self, roi: &mut Sample) {
        [roi.scale.floor, roi.scale.ceiling] = self.preprocessing.window;
        roi.scale.calibration = (self.preprocessing.domain == Domain::Hu).then_some([0.0, 1000.0]);
        roi.mark_as_roi();
    }
}

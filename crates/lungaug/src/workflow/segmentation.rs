//! Label maps with names, in the colours that reports give their labels.

use lungaug_core::Voxels;
use lungaug_io::Segmentation;

/// A label map to write as a .seg.nrrd or a DICOM SEG. A label without a name is called `label N`.
pub fn segmentation<'a>(labels: Voxels<'a, u8>, names: &[(u8, String)]) -> Segmentation<'a> {
    Segmentation::new(labels, names, lungaug_report::label_colour)
}

/// The names of a lung mask's labels.
pub(super) fn lung_names() -> Vec<(u8, String)> {
    vec![(lungaug_lung::RIGHT, "right lung".into()), (lungaug_lung::LEFT, "left lung".into())]
}

//! A further label map of a sample.

use crate::Voxels;

/// A label map that moves with a [`Sample`](crate::Sample) and takes its fill label.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedMask<'a> {
    /// The name by which a mix pairs it with the partner's.
    pub name: String,
    /// Its labels.
    pub labels: Voxels<'a, u8>,
    /// Whether a left-right flip swaps its labels as it does the sample's.
    pub is_sided: bool,
}

impl<'a> NamedMask<'a> {
    /// A mask whose labels a flip swaps.
    pub fn new(name: impl Into<String>, labels: impl Into<Voxels<'a, u8>>) -> Self {
        Self { name: name.into(), labels: labels.into(), is_sided: true }
    }

    /// This mask with labels that no flip swaps, such as those of lesions.
    pub fn unsided(self) -> Self {
        Self { is_sided: false, ..self }
    }

    /// The same mask with other voxels.
    pub(crate) fn with_labels<'b>(&self, labels: Voxels<'b, u8>) -> NamedMask<'b> {
        NamedMask { name: self.name.clone(), labels, is_sided: self.is_sided }
    }

    pub(crate) fn into_owned(self) -> NamedMask<'static> {
        NamedMask { name: self.name, labels: self.labels.into_owned(), is_sided: self.is_sided }
    }
}

//! What the user states about files, where the files are silent or wrong.

use std::str::FromStr;

use lungaug_core::LabelScheme;
use serde::{Deserialize, Serialize};

use crate::error::Fault;
use crate::orientation::Orientation;

/// How images and masks are read. What is stated here beats what a file states. The default states nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// Which DICOM series of a folder to read: its number in the listing, its UID or its description.
    #[serde(skip)]
    pub series: Option<String>,
    /// How stored values become HU. It applies to every image, and to no mask.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_hu: Option<ToHu>,
    /// The voxel spacing of every image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spacing: Option<Spacing>,
    /// How the axes of every image lie in the patient.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub orientation: Option<Orientation>,
    /// The slice order of masks that have no geometry. On a DICOM series of several slices it must be stated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mask_order: Option<MaskOrder>,
    /// Whether slices with uneven gaps may be written as if each had the mean gap.
    pub assume_even: bool,
    /// Pairs of a mask's value and the label that it becomes.
    pub map: Vec<(i32, u8)>,
    /// Names of segments, of which the earlier wins where two overlap.
    pub priority: Vec<String>,
    /// What the empty slices of a data set's masks mean. With none, a mask that seems sparsely drawn is an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlabelled: Option<Unlabelled>,
    /// The side of the cells that a data set's masks are turned into, or 0.
    pub cells: usize,
    /// What the labels mean. Recipes and runs store its parts under keys of their own.
    #[serde(skip)]
    pub scheme: LabelScheme,
}

/// How stored values become HU.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToHu {
    /// The stored value is HU plus this.
    Offset(f32),
    /// A window's level and width were spread over the stored range: 0 to 255, 0 to 65535, or 0 to 1 for floats.
    Window([f32; 2]),
}

/// A stated voxel spacing, in millimetres. It parses from `Z,Y,X` or `Y,X`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<f64>", into = "Vec<f64>")]
pub struct Spacing {
    /// Between slices. With none, the file's is kept.
    pub z: Option<f64>,
    /// Between rows.
    pub y: f64,
    /// Between columns.
    pub x: f64,
}

const SPACING_SYNTAX: &str = "give the spacing as Z,Y,X or Y,X, in millimetres above 0";

impl TryFrom<Vec<f64>> for Spacing {
    type Error = &'static str;

    fn try_from(numbers: Vec<f64>) -> Result<Self, Self::Error> {
        if !numbers.iter().all(|mm| (1e-6..=1e6).contains(mm)) {
            return Err(SPACING_SYNTAX);
        }
        match numbers[..] {
            [z, y, x] => Ok(Self { z: Some(z), y, x }),
            [y, x] => Ok(Self { z: None, y, x }),
            _ => Err(SPACING_SYNTAX),
        }
    }
}

impl From<Spacing> for Vec<f64> {
    fn from(spacing: Spacing) -> Self {
        spacing.z.into_iter().chain([spacing.y, spacing.x]).collect()
    }
}

impl FromStr for Spacing {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers: Result<Vec<f64>, _> = text.split(',').map(|number| number.trim().parse()).collect();
        numbers.map_err(|_| SPACING_SYNTAX)?.try_into()
    }
}

lungaug_core::choice! {
    /// The slice order of a mask without geometry, relative to its image as it is read.
    ///
    /// A DICOM series is read in order of position, as ITK reads it: the usual axial one from the feet to the head.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum MaskOrder {
        /// The mask's first slice belongs to the image's first.
        Same = "same",
        /// The mask's first slice belongs to the image's last.
        Reversed = "reversed",
    }
}

lungaug_core::choice! {
    /// What a slice with no label at all means.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum Unlabelled {
        /// It was not annotated.
        Ignore = "ignore",
        /// It was annotated, and holds only background.
        Background = "background",
    }
}

impl ReadOptions {
    /// These options without what they state about particular files: units, spacing, orientation and slice order.
    pub fn for_other_files(&self) -> Self {
        Self { to_hu: None, spacing: None, orientation: None, mask_order: None, ..self.clone() }
    }

    /// Gives a label to each name that has none: the one it comes with if that is free, and else the lowest free one.
    pub fn adopt<'a>(&mut self, names: impl IntoIterator<Item = (Option<u8>, &'a str)>) -> Result<(), Fault> {
        for (preferred, name) in names {
            if self.scheme.label_of(name).is_none() {
                let free = preferred.into_iter().chain(1..u8::MAX).find(|label| !self.scheme.names.contains_key(label));
                let free = free.ok_or_else(|| Fault::content("it has over 254 names of classes; merge some"))?;
                self.scheme.names.insert(free, name.trim().to_owned());
            }
        }
        Ok(())
    }
}

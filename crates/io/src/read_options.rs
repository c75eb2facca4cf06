use lungaug_core::LabelScheme;
use serde::{Deserialize, Serialize};

/// What files cannot say of themselves, and the user has said. The default adds nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// Which DICOM series of a folder to read: its number in the listing, its UID or its description.
    #[serde(skip)]
    pub series: Option<String>,
    /// How stored values become HU. An image that is in HU already is left alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_hu: Option<ToHu>,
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

lungaug_core::choice! {
    /// What a slice with no label at all means.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum Unlabelled {
        /// Nobody looked at it.
        Ignore = "ignore",
        /// It holds nothing.
        Background = "background",
    }
}

impl ReadOptions {
    /// Gives a label to each name that has none: the one it comes with if that is free, and else the lowest free one.
    pub fn adopt<'a>(&mut self, names: impl IntoIterator<Item = (Option<u8>, &'a str)>) -> Result<(), crate::Fault> {
        for (wanted, name) in names {
            if self.scheme.label_of(name).is_none() {
                let free = wanted.into_iter().chain(1..u8::MAX).find(|label| !self.scheme.names.contains_key(label));
                let free = free.ok_or_else(|| crate::Fault::content("it has over 254 names of classes; merge some"))?;
                self.scheme.names.insert(free, name.trim().to_owned());
            }
        }
        Ok(())
    }
}

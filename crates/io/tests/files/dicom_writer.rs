//! A minimal writer of DICOM, in explicit VR little endian.

use std::collections::BTreeMap;

use crate::folder::{Folder, SHAPE, ramp};

/// A group, an element, and the type of its value.
pub type Tag = (u16, u16, &'static str);

pub const IMAGE_TYPE: Tag = (0x08, 0x08, "CS");
pub const CLASS: Tag = (0x08, 0x16, "UI");
pub const MODALITY: Tag = (0x08, 0x60, "CS");
const THICKNESS: Tag = (0x18, 0x50, "DS");
const SERIES_UID: Tag = (0x20, 0x0e, "UI");
pub const ACQUISITION: Tag = (0x20, 0x12, "IS");
pub const INSTANCE: Tag = (0x20, 0x13, "IS");
pub const POSITION: Tag = (0x20, 0x32, "DS");
pub const ORIENTATION: Tag = (0x20, 0x37, "DS");
pub const LOCATION: Tag = (0x20, 0x1041, "DS");
pub const SAMPLES: Tag = (0x28, 0x02, "US");
pub const ROWS: Tag = (0x28, 0x10, "US");
const COLUMNS: Tag = (0x28, 0x11, "US");
const PIXEL_SPACING: Tag = (0x28, 0x30, "DS");
const BITS_ALLOCATED: Tag = (0x28, 0x100, "US");
const INTERCEPT: Tag = (0x28, 0x1052, "DS");
const PIXELS: Tag = (0x7fe0, 0x10, "OW");

#[derive(Clone, Default)]
pub struct Dicom(BTreeMap<Tag, Vec<u8>>);

impl Dicom {
    /// Slice `z` of the ramp, on the grid of `MEASURED`, but 1 mm thick.
    pub fn slice(z: usize) -> Self {
        Self::default()
            .set(CLASS, "1.2.840.10008.5.1.4.1.1.2")
            .set(MODALITY, "CT")
            .set(THICKNESS, 1)
            .set(SERIES_UID, "1.2.3")
            .set(ACQUISITION, 1)
            .set(INSTANCE, z + 1)
            .set(ORIENTATION, r"1\0\0\0\1\0")
            .set(ROWS, SHAPE[1])
            .set(COLUMNS, SHAPE[2])
            .set(PIXEL_SPACING, r"0.8\0.7")
            .set(BITS_ALLOCATED, 16)
            .set(INTERCEPT, -1024)
            .at_height(100.0 + 2.5 * z as f64)
            .pixels(ramp().slice(z).values().iter().map(|hu| (hu + 1024.0) as u16))
    }

    pub fn at_height(self, mm: f64) -> Self {
        self.set(POSITION, format!(r"-20\10\{mm}")).set(LOCATION, mm)
    }

    pub fn set(mut self, tag: Tag, value: impl ToString) -> Self {
        let text = value.to_string();
        let mut bytes = match tag.2 {
            "US" => text.parse::<u16>().unwrap().to_le_bytes().to_vec(),
            _ => text.into_bytes(),
        };
        bytes.resize(bytes.len().next_multiple_of(2), b' ');
        self.0.insert(tag, bytes);
        self
    }

    pub fn without(mut self, tag: Tag) -> Self {
        self.0.remove(&tag);
        self
    }

    pub fn pixels(mut self, stored: impl IntoIterator<Item = u16>) -> Self {
        self.0.insert(PIXELS, stored.into_iter().flat_map(u16::to_le_bytes).collect());
        self
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = [&[0; 128][..], b"DICM"].concat();
        for (&(group, element, vr), value) in &self.0 {
            bytes.extend([group, element].into_iter().flat_map(u16::to_le_bytes).chain(vr.bytes()));
            if vr == "OW" {
                bytes.extend([0, 0].into_iter().chain((value.len() as u32).to_le_bytes()));
            } else {
                bytes.extend((value.len() as u16).to_le_bytes());
            }
            bytes.extend(value);
        }
        bytes
    }
}

/// A folder with the ramp as a series, each slice after `change`. File names run against the positions.
pub fn series(change: impl Fn(usize, Dicom) -> Dicom) -> Folder {
    let folder = Folder::new();
    for z in 0..SHAPE[0] {
        folder.bytes(&format!("IM{}", 99 - z), change(z, Dicom::slice(z)).to_bytes());
    }
    folder
}

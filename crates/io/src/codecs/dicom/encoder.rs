//! Builds a data set in Explicit VR Little Endian, on dicom-rs's encoder and dictionary.

use std::collections::BTreeMap;
use std::io::{self, Write};

use dicom_core::dictionary::DataDictionaryEntry;
use dicom_core::{DataDictionary, DataElementHeader, Length, Tag, VR};
use dicom_dictionary_std::{StandardDataDictionary, tags};
use dicom_encoding::Encode;
use dicom_encoding::encode::explicit_le::ExplicitVRLittleEndianEncoder;

/// The longest decimal string.
const DECIMAL_BYTES: usize = 16;

/// A data set or an item: the encoded value of each element, in the order of the tags.
#[derive(Clone, Default)]
pub struct Item(BTreeMap<Tag, Vec<u8>>);

/// What the dictionary gives the tag. Pixel data is bytes.
fn vr(tag: Tag) -> VR {
    let entry = StandardDataDictionary.by_tag(tag).filter(|_| tag != tags::PIXEL_DATA);
    entry.map_or(VR::OB, |entry| entry.vr().relaxed())
}

impl Item {
    /// With text or bytes, which are padded to an even length.
    pub fn with(mut self, tag: Tag, value: impl Into<Vec<u8>>) -> Self {
        let mut value = value.into();
        if value.len() % 2 == 1 {
            value.push(if matches!(vr(tag), VR::UI | VR::OB) { 0 } else { b' ' });
        }
        self.0.insert(tag, value);
        self
    }

    pub fn words(self, tag: Tag, words: &[u16]) -> Self {
        self.with(tag, words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    }

    pub fn longs(self, tag: Tag, longs: &[u32]) -> Self {
        self.with(tag, longs.iter().flat_map(|long| long.to_le_bytes()).collect::<Vec<_>>())
    }

    pub fn decimals(self, tag: Tag, numbers: &[f64]) -> Self {
        let text = |number: &f64| {
            let mut digits = number.to_string();
            digits.truncate(DECIMAL_BYTES);
            digits
        };
        self.with(tag, numbers.iter().map(text).collect::<Vec<_>>().join("\\"))
    }

    pub fn sequence(self, tag: Tag, items: impl IntoIterator<Item = Self>) -> io::Result<Self> {
        let mut value = Vec::new();
        for item in items {
            let bytes = item.to_bytes()?;
            let encoder = ExplicitVRLittleEndianEncoder::default();
            encoder.encode_item_header(&mut value, length(&bytes)?).map_err(io::Error::other)?;
            value.extend(bytes);
        }
        Ok(self.with(tag, value))
    }

    /// With a sequence that holds one coded concept.
    pub fn code(self, tag: Tag, [value, scheme, meaning]: [&str; 3]) -> io::Result<Self> {
        let concept = Self::default()
            .with(tags::CODE_VALUE, value)
            .with(tags::CODING_SCHEME_DESIGNATOR, scheme)
            .with(tags::CODE_MEANING, meaning);
        self.sequence(tag, [concept])
    }

    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write(&mut bytes)?;
        Ok(bytes)
    }

    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        for (&tag, value) in &self.0 {
            let mut header = Vec::new();
            let fields = DataElementHeader::new(tag, vr(tag), Length(length(value)?));
            let encoder = ExplicitVRLittleEndianEncoder::default();
            encoder.encode_element_header(&mut header, fields).map_err(io::Error::other)?;
            out.write_all(&header)?;
            out.write_all(value)?;
        }
        Ok(())
    }
}

fn length(value: &[u8]) -> io::Result<u32> {
    u32::try_from(value.len()).map_err(|_| io::ErrorKind::FileTooLarge.into())
}

//! The tree of a file's elements, as slices of its bytes. No length that a file claims is ever allocated.

use std::borrow::Cow;
use std::io::Read;

use dicom_core::{Tag, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_encoding::decode::Decode;
use dicom_encoding::decode::explicit_be::ExplicitVRBigEndianDecoder;
use dicom_encoding::decode::explicit_le::ExplicitVRLittleEndianDecoder;
use dicom_encoding::decode::implicit_le::ImplicitVRLittleEndianDecoder;
use dicom_encoding::text::{SpecificCharacterSet, TextCodec};

use crate::error::Fault;

const MAGIC: &[u8] = b"DICM";
const PREAMBLE: usize = 128;
const ITEM: Tag = Tag(0xfffe, 0xe000);
const MAX_DEPTH: usize = 32;
const MAX_INFLATED_BYTES: u64 = 1 << 29;
const EXPLICIT_BIG_ENDIAN: &str = "1.2.840.10008.1.2.2";

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Implicit,
    Explicit,
    BigEndian,
}

#[derive(Clone, Copy)]
struct Element<'a> {
    tag: Tag,
    /// Its value. That of a sequence is its items.
    bytes: &'a [u8],
    /// How its own value is encoded.
    encoding: Encoding,
}

/// The elements of a data set or of one item.
#[derive(Clone, Default)]
pub struct Elements<'a>(Vec<Element<'a>>);

/// What a file's meta group states, and its data set without the preamble and the meta group.
pub struct File<'a> {
    pub syntax: String,
    /// The SOP class that the meta group states.
    pub class: Option<String>,
    body: Cow<'a, [u8]>,
}

/// Whether a file starts as DICOM does: with the magic, or bare with an element of its first groups.
pub fn is_dicom(bytes: &[u8]) -> bool {
    has_magic(bytes) || matches!(bytes, [2 | 8, 0, ..0x20, 0, _, _, _, _, ..])
}

pub fn has_magic(bytes: &[u8]) -> bool {
    [PREAMBLE, 0].into_iter().any(|at| bytes.get(at..).is_some_and(|rest| rest.starts_with(MAGIC)))
}

impl<'a> File<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self, Fault> {
        let mut rest = [PREAMBLE, 0].into_iter().find_map(|at| bytes.get(at..)?.strip_prefix(MAGIC)).unwrap_or(bytes);
        let is_explicit = |bytes: &[u8]| matches!(bytes, [_, _, _, _, a, b, ..] if VR::from_binary([*a, *b]).is_some());
        let mut meta = Elements::default();
        while rest.starts_with(&[2, 0]) {
            let encoding = if is_explicit(rest) { Encoding::Explicit } else { Encoding::Implicit };
            meta.0.push(next(&mut rest, encoding, 0)?);
        }
        let guessed = if is_explicit(rest) { uids::EXPLICIT_VR_LITTLE_ENDIAN } else { uids::IMPLICIT_VR_LITTLE_ENDIAN };
        let syntax = meta.text(tags::TRANSFER_SYNTAX_UID).unwrap_or(guessed.into());
        let class = meta.text(tags::MEDIA_STORAGE_SOP_CLASS_UID);
        if syntax != uids::DEFLATED_EXPLICIT_VR_LITTLE_ENDIAN {
            return Ok(Self { syntax, class, body: rest.into() });
        }
        let mut body = Vec::new();
        flate2::bufread::DeflateDecoder::new(rest).take(MAX_INFLATED_BYTES).read_to_end(&mut body)?;
        Ok(Self { syntax, class, body: body.into() })
    }

    /// The elements up to the pixel data. With `whole` false, its value may be cut off, and is left empty.
    pub fn elements(&self, whole: bool) -> Result<Elements<'_>, Fault> {
        let encoding = match &self.body[..] {
            _ if self.syntax == EXPLICIT_BIG_ENDIAN => Encoding::BigEndian,
            // Some writers state one of the two little-endian encodings and use the other.
            [_, _, _, _, a, b, ..] if VR::from_binary([*a, *b]).is_some() => Encoding::Explicit,
            _ => Encoding::Implicit,
        };
        let mut rest = &self.body[..];
        let mut elements = Vec::new();
        while !rest.is_empty() && elements.last().is_none_or(|last: &Element| last.tag != tags::PIXEL_DATA) {
            let is_cut = !whole && start(&mut { rest }, encoding)?.0 == tags::PIXEL_DATA;
            elements.push(if is_cut {
                Element { tag: tags::PIXEL_DATA, bytes: &[], encoding }
            } else {
                next(&mut rest, encoding, 0)?
            });
        }
        Ok(Elements(elements))
    }
}

/// Takes the tag, the type and the length of an element. A value that ends at a delimiter has no length.
fn start(rest: &mut &[u8], encoding: Encoding) -> Result<(Tag, VR, Option<usize>), Fault> {
    let decoded = match encoding {
        Encoding::Implicit => ImplicitVRLittleEndianDecoder::default().decode_header(rest),
        Encoding::Explicit => ExplicitVRLittleEndianDecoder::default().decode_header(rest),
        Encoding::BigEndian => ExplicitVRBigEndianDecoder::default().decode_header(rest),
    };
    let (header, _) = decoded.map_err(|_| Fault::Truncated)?;
    Ok((header.tag, header.vr, header.len.get().map(|len| len as usize)))
}

/// Takes one whole element.
fn next<'a>(rest: &mut &'a [u8], outer: Encoding, depth: usize) -> Result<Element<'a>, Fault> {
    let (tag, vr, len) = start(rest, outer)?;
    // The value of an element whose type its writer did not know is encoded implicitly.
    let encoding = if vr == VR::UN && tag.group() != ITEM.group() { Encoding::Implicit } else { outer };
    if let Some(len) = len {
        return Ok(Element { tag, bytes: rest.split_off(..len).ok_or(Fault::Truncated)?, encoding });
    }
    if depth > MAX_DEPTH {
        return Err(Fault::damaged("its sequences nest too deeply"));
    }
    let value = *rest;
    loop {
        let len = value.len() - rest.len();
        let inner = next(rest, encoding, depth + 1)?;
        if inner.tag.group() == ITEM.group() && inner.tag != ITEM {
            return Ok(Element { tag, bytes: &value[..len], encoding });
        }
    }
}

/// One value of a decimal string. Some writers use their locale's decimal comma.
pub fn decimal(text: &str) -> Option<f64> {
    let number = text.parse().or_else(|_| text.trim().replace(',', ".").parse());
    number.ok().filter(|number: &f64| number.is_finite())
}

impl<'a> Element<'a> {
    fn children(self) -> Result<Vec<Element<'a>>, Fault> {
        let mut rest = self.bytes;
        std::iter::from_fn(|| (!rest.is_empty()).then(|| next(&mut rest, self.encoding, 0))).collect()
    }
}

impl<'a> Elements<'a> {
    fn find(&self, tag: Tag) -> Option<Element<'a>> {
        self.0.iter().find(|element| element.tag == tag).copied()
    }

    pub fn bytes(&self, tag: Tag) -> Option<&'a [u8]> {
        Some(self.find(tag)?.bytes)
    }

    pub fn is_big_endian(&self, tag: Tag) -> bool {
        self.find(tag).is_some_and(|element| element.encoding == Encoding::BigEndian)
    }

    /// `None` where it is absent or empty.
    pub fn text(&self, tag: Tag) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes(tag)?).trim_matches([' ', '\0']).to_owned())
            .filter(|text| !text.is_empty())
    }

    /// Like [`text`](Self::text), for what people typed. `top` is the data set, which states the character set.
    pub fn decoded(&self, tag: Tag, top: &Elements) -> Option<String> {
        let bytes = self.bytes(tag)?;
        // Many writers use UTF-8 whatever they state, and text in another character set is rarely valid UTF-8.
        if str::from_utf8(bytes).is_ok() {
            return self.text(tag);
        }
        let code = top.text(tags::SPECIFIC_CHARACTER_SET).unwrap_or("ISO_IR 100".into());
        let text = SpecificCharacterSet::from_code(&code).and_then(|set| set.decode(bytes).ok());
        text.map(|text| text.trim_matches([' ', '\0']).to_owned()).or_else(|| self.text(tag))
    }

    /// Exactly `N` decimal strings. `None` where it is absent or empty.
    pub fn decimals<const N: usize>(&self, tag: Tag) -> Result<Option<[f64; N]>, Fault> {
        let Some(text) = self.text(tag) else { return Ok(None) };
        let numbers = text.split('\\').map(decimal).collect::<Option<Vec<_>>>();
        let numbers = numbers.and_then(|numbers| numbers.try_into().ok());
        numbers.map(Some).ok_or_else(|| Fault::damaged(format!("element {tag} does not hold {N} numbers")))
    }

    /// A binary number of 16 bits.
    pub fn word(&self, tag: Tag) -> Option<u16> {
        let bytes = *self.bytes(tag)?.first_chunk()?;
        Some(if self.is_big_endian(tag) { u16::from_be_bytes(bytes) } else { u16::from_le_bytes(bytes) })
    }

    /// The items of a sequence.
    pub fn items(&self, tag: Tag) -> Result<Vec<Elements<'a>>, Fault> {
        let items = self.find(tag).map_or(Ok(Vec::new()), Element::children)?;
        items.into_iter().filter(|item| item.tag == ITEM).map(|item| item.children().map(Elements)).collect()
    }

    /// The pieces of compressed pixel data, after the table of offsets.
    pub fn fragments(&self) -> Result<Vec<&'a [u8]>, Fault> {
        Ok(self
            .find(tags::PIXEL_DATA)
            .map_or(Ok(Vec::new()), Element::children)?
            .into_iter()
            .skip(1)
            .map(|item| item.bytes)
            .collect())
    }
}

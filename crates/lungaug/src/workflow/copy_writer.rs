//! Writes one augmented copy: its image, its label map, its lung mask and any soft labels.

use lungaug_core::{Labels, Message, Remedy, Sample, Voxels, counted};
use lungaug_io::{DataType, Fault, Format, Outputs, ReadOptions, Scan, Values, Warning};

use super::Written;
use crate::{Error, Result};

/// A warning is given if rounding restores the original value of more than this fraction of the changed pixels.
const MAX_ERASED_FRACTION: f64 = 0.25;
const LOSSLESS_ADVICE: &str = "write a format that keeps every value";

/// The names of a copy's files, without their extension. A mask without a name is not written.
#[derive(Clone)]
pub struct Stems {
    pub image: String,
    pub mask: Option<String>,
    pub lungs: Option<String>,
}

/// Writes the augmented copies of one scan.
pub struct CopyWriter<'a> {
    outputs: &'a Outputs,
    source: &'a Scan,
    format: Format,
    read_options: &'a ReadOptions,
}

impl<'a> CopyWriter<'a> {
    /// Fails at once if the format cannot hold the scan's grid.
    pub fn new(
        outputs: &'a Outputs,
        source: &'a Scan,
        format: Format,
        read_options: &'a ReadOptions,
    ) -> Result<Self, Fault> {
        source.geometry_of(&source.sample, format, read_options)?;
        Ok(Self { outputs, source, format, read_options })
    }

    /// Writes the image and its masks under these stems.
    pub fn write(&self, copy: &Sample, stems: Stems) -> Result<Written> {
        let geometry =
            self.source.geometry_of(copy, self.format, self.read_options).map_err(|fault| fault.at(&stems.image))?;
        let write = |stem: &str, values: Values, format: Format| {
            self.outputs.image(format!("{stem}.{}", format.ending()), &values, &geometry)
        };
        let mut warnings = Vec::new();
        let image = if self.format == Format::Png {
            self.rounded_for_png(copy, &mut warnings)?
        } else if copy.image() == self.source.sample.image() {
            Values::lossless(copy.image(), self.source.element)
        } else {
            Values::F32(copy.image().borrowed())
        };

        let mut files = vec![write(&stems.image, image, self.format)?];
        if let Some((stem, labels)) = stems.mask.zip(copy.labels()) {
            files.push(write(&stem, Values::U8(labels.hard()), self.format)?);
        }
        if let Some((stem, lungs)) = stems.lungs.zip(copy.lungs()) {
            files.push(write(&stem, Values::U8(lungs.borrowed()), self.format)?);
        }
        if let Some(Labels::Soft(soft_labels)) = copy.labels() {
            let format = if self.format == Format::Png { Format::Npy } else { self.format };
            // In a data set, soft labels get a folder of their own, where nothing mistakes them for images.
            let stem = match stems.image.split_once('/') {
                Some((_image_folder, name)) => format!("shares/{name}"),
                None => stems.image.clone(),
            };
            for (label, fractions) in soft_labels.iter() {
                files.push(write(&format!("{stem}_share{label}"), Values::F32(fractions.borrowed()), format)?);
            }
        }
        Ok(Written { files, seed: None, warnings })
    }

    /// The copy's image, rounded and clipped to the bit depth of its source.
    fn rounded_for_png(&self, copy: &Sample, warnings: &mut Vec<Warning>) -> Result<Values<'static>> {
        self.check_fits_png(copy)?;
        let is_8_bit = self.source.element == DataType::U8;
        let max = if is_8_bit { 255.0 } else { 65535.0 };
        let rounded: Voxels<f32> = copy.image().map(|value| value.round().clamp(0.0, max));

        let mut warn = |code, cause: String| {
            warnings
                .push(Warning::new(code, format!("{cause}; {LOSSLESS_ADVICE}")).with_remedy(Remedy::UseLosslessFormat));
        };
        let clipped = copy.image().values().iter().filter(|value| !(-0.5..max + 0.5).contains(*value)).count();
        if clipped > 0 {
            warn("clipped", format!("the PNG's range of 0 to {max} clipped {}", counted(clipped, "pixels")));
        }
        let erased = erased_fraction(self.source.sample.image(), copy.image(), &rounded);
        if let Some(fraction) = erased.filter(|&fraction| fraction > MAX_ERASED_FRACTION) {
            let percent = 100.0 * fraction;
            warn(
                "change_erased",
                format!("rounding to integers erased the change in {percent:.0}% of the changed pixels"),
            );
        }

        if is_8_bit {
            Ok(Values::U8(rounded.map(|value| value as u8)))
        } else {
            Ok(Values::U16(rounded.map(|value| value as u16)))
        }
    }

    /// A PNG holds unsigned integers, which rules out HU, floating-point sources and normalised copies.
    fn check_fits_png(&self, copy: &Sample) -> Result<()> {
        let scale = copy.scale;
        let source_scale = self.source.sample.scale;
        // Normalisation shows as a much narrower intensity range, or as one that reaches well below 0.
        let is_normalised = scale.span() < source_scale.span() / 20.0 || scale.floor < -scale.span() / 4.0;
        let source_is_integer = matches!(self.source.element, DataType::U8 | DataType::U16 | DataType::I16);
        if is_normalised || source_scale.floor < 0.0 || !source_is_integer {
            let text = format!("a PNG cannot hold values from {} to {}; {LOSSLESS_ADVICE}", scale.floor, scale.ceiling);
            return Err(Error::usage(Message::with_remedy(text, Remedy::UseLosslessFormat)));
        }
        Ok(())
    }
}

/// Of the pixels that the augmentation changed, the fraction that rounding changes back.
fn erased_fraction(original: &Voxels<f32>, augmented: &Voxels<f32>, rounded: &Voxels<f32>) -> Option<f64> {
    if augmented.shape() != original.shape() {
        return None;
    }
    let changed_pixels =
        |image: &Voxels<f32>| image.values().iter().zip(original.values()).filter(|(new, old)| new != old).count();
    let before_rounding = changed_pixels(augmented);
    (before_rounding > 0).then(|| 1.0 - changed_pixels(rounded) as f64 / before_rounding as f64)
}

use lungaug_core::{Labels, Sample, Voxels, counted};
use lungaug_io::{DataType, Fault, Format, Outputs, ReadOptions, Scan, Values, Warning};

use super::Written;
use crate::{Error, Result};

/// Rounding is reported when it leaves this share of the changed pixels as they were.
const ERASED_SHARE: f64 = 0.25;

/// The names of a copy's files, without their ending. A mask without a name is not written.
#[derive(Clone)]
pub struct Stems {
    pub image: String,
    pub mask: Option<String>,
    pub lungs: Option<String>,
}

/// Writes what pipelines made of one scan.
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
        source.geometry_of(&source.sample, format, read_options).map(|_| Self { outputs, source, format, read_options })
    }

    /// Writes the image, the mask and the lung mask under these stems.
    pub fn write(&self, copy: &Sample, Stems { image, mask, lungs }: Stems) -> Result<Written> {
        let geometry =
            self.source.geometry_of(copy, self.format, self.read_options).map_err(|fault| fault.at(&image))?;
        let mut written = Written::default();
        let values = match self.format {
            _ if copy.image() == self.source.sample.image() && self.format != Format::Png => {
                Values::lossless(copy.image(), self.source.element)
            }
            Format::Png => self.rounded(copy, &mut written.warnings)?,
            _ => Values::F32(copy.image().borrowed()),
        };
        let mut arrays = vec![(image.clone(), values, self.format)];
        arrays.extend(mask.zip(copy.labels()).map(|(stem, labels)| (stem, Values::U8(labels.hard()), self.format)));
        arrays.extend(lungs.zip(copy.lungs()).map(|(stem, voxels)| (stem, Values::U8(voxels.borrowed()), self.format)));
        if let Some(Labels::Soft(soft)) = copy.labels() {
            let format = if self.format == Format::Png { Format::Npy } else { self.format };
            // In a data set they get a folder of their own, where nothing takes them for images.
            let stem = image.split_once('/').map_or(image.clone(), |(_, name)| format!("shares/{name}"));
            arrays.extend(
                soft.iter()
                    .map(|(label, shares)| (format!("{stem}_share{label}"), Values::F32(shares.borrowed()), format)),
            );
        }
        for (stem, values, format) in arrays {
            written.files.push(self.outputs.image(format!("{stem}.{}", format.ending()), &values, &geometry)?);
        }
        Ok(written)
    }

    /// The copy in its source's bit depth, saturated at the ends as the source is.
    fn rounded(&self, copy: &Sample, warnings: &mut Vec<Warning>) -> Result<Values<'static>> {
        const REMEDY: &str = "--format npy keeps every value";
        let (scale, own, element) = (copy.scale, self.source.sample.scale, self.source.element);
        let most = if element == DataType::U8 { 255.0 } else { 65535.0 };
        let is_rescaled = scale.span() < own.span() / 20.0 || scale.floor < -scale.span() / 4.0;
        if is_rescaled || own.floor < 0.0 || !matches!(element, DataType::U8 | DataType::U16 | DataType::I16) {
            return Err(Error::usage(format!(
                "a PNG cannot hold values from {} to {}; {REMEDY}",
                scale.floor, scale.ceiling
            )));
        }
        let (before, after) = (self.source.sample.image(), copy.image());
        let whole: Voxels<f32> = after.map(|value| value.round().clamp(0.0, most));
        let clipped = after.values().iter().filter(|value| !(-0.5..most + 0.5).contains(*value)).count();
        if clipped > 0 {
            warnings.push(Warning::new(
                "clipped",
                format!("the PNG's range of 0 to {most} clipped {}; {REMEDY}", counted(clipped, "pixels")),
            ));
        }
        let changed = |image: &Voxels<f32>| {
            image.values().iter().zip(before.values()).filter(|(new, old)| new != old).count() as f64
        };
        let erased = if after.shape() == before.shape() { 1.0 - changed(&whole) / changed(after) } else { 0.0 };
        if erased > ERASED_SHARE {
            let message = format!(
                "rounding to whole numbers erased the change in {:.0}% of the changed pixels; {REMEDY}",
                100.0 * erased
            );
            warnings.push(Warning::new("change_erased", message));
        }
        Ok(if element == DataType::U8 {
            Values::U8(whole.map(|value| value as u8))
        } else {
            Values::U16(whole.map(|value| value as u16))
        })
    }
}

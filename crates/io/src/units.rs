//! Resolves an image's intensity units: the user's word beats the file's, which beats a guess.

use lungaug_core::{Appearance, Extremes, Scale, UnitSource, Units, Warning};

use crate::data_type::DataType;
use crate::error::Fault;
use crate::image::Image;
use crate::read_options::ToHu;

impl Image {
    /// Whether the values are HU, and who says so.
    pub fn units(&self) -> Units {
        self.stated_units.unwrap_or_else(|| Units::guessed(self.appearance()))
    }

    /// The intensity scale of the finite values, if there are any.
    pub fn scale(&self) -> Option<Scale> {
        let extremes = self.finite_extremes()?;
        Some(match self.stated_units {
            Some(units) => Scale::resolve(extremes, Some(units.is_hu)),
            None => Scale::from_appearance(extremes, self.appearance_within(extremes)),
        })
    }

    /// The minimum and the maximum, without NaN and infinity.
    pub fn finite_extremes(&self) -> Option<Extremes> {
        let values = self.voxels.values();
        let finite = values.iter().filter(|value| value.is_finite());
        Extremes::of(values)
            .or_else(|| finite.map(|&value| Extremes { min: value, max: value }).reduce(Extremes::union))
    }

    fn appearance(&self) -> Appearance {
        self.finite_extremes().map_or(Appearance::Other, |extremes| self.appearance_within(extremes))
    }

    fn appearance_within(&self, extremes: Extremes) -> Appearance {
        Appearance::of(self.voxels.values(), self.voxels.shape(), extremes)
    }

    /// Applies the user's rule, whatever the file states, and warns if the values contradict it.
    pub(crate) fn convert_to_hu(&mut self, rule: ToHu) -> Result<(), Fault> {
        let Some(extremes) = self.finite_extremes() else { return Ok(()) };
        let (slope, intercept) = match rule {
            ToHu::Offset(offset) => {
                self.warnings.extend(self.offset_warning(offset, extremes));
                (1.0, -offset)
            }
            ToHu::Window([level, width]) => (width / self.white_level(extremes)?, level - width / 2.0),
        };
        for value in self.voxels.values_mut() {
            *value = *value * slope + intercept;
        }
        self.stated_units = Some(Units { is_hu: true, source: UnitSource::User });
        Ok(())
    }

    fn offset_warning(&self, offset: f32, extremes: Extremes) -> Option<Warning> {
        let Extremes { min, max } = extremes;
        let is_large = offset.abs() >= 500.0;
        let evidence = match self.appearance_within(extremes) {
            Appearance::Hu if is_large => "look like HU already",
            Appearance::OffsetHu if !is_large => "look like HU plus 1024",
            Appearance::Other if min > -10.0 && max < 10.0 && min < max => "look like normalised values or labels",
            Appearance::Other if is_large && self.element == DataType::U8 => "have only 8 bits",
            _ => return None,
        };
        let message =
            format!("its values are taken as HU plus {offset}, as stated, but they {evidence}; check the offset");
        Some(Warning::new("units_contradicted", message))
    }

    /// The stored value of a window's upper end. Only 8-bit and 16-bit pictures tell it by their type.
    fn white_level(&self, Extremes { min, max }: Extremes) -> Result<f32, Fault> {
        let candidates: &[f32] = match self.element {
            DataType::U8 => &[255.0],
            DataType::U16 => &[65535.0],
            DataType::F16 | DataType::F32 | DataType::F64 => &[1.0, 255.0],
            _ => &[255.0],
        };
        // The margin is for the overshoot of cubic interpolation.
        let holds_values = |white: &f32| min >= -0.1 * white && max <= 1.1 * white;
        candidates.iter().copied().find(holds_values).ok_or_else(|| {
            Fault::content(format!(
                "its values run from {min} to {max}, so they are not the grey levels of a window; state no window for it"
            ))
        })
    }
}

use lungaug_core::{Extremes, Scale, Voxels};

use crate::{DataType, Fault, Segment, Space, ToHu, Warning};

/// What one file or one DICOM series holds.
#[derive(Clone, Debug)]
pub struct Image {
    /// The values, after any slope and intercept that the file states. Of a segmentation, its first layer.
    pub voxels: Voxels<'static, f32>,
    /// Where they lie.
    pub space: Space,
    /// The type that they were stored in.
    pub element: DataType,
    /// Whether they are HU, where the file or the user says.
    pub is_hu: Option<bool>,
    /// The named parts of a segmentation.
    pub segments: Vec<Segment>,
    /// The further layers of a segmentation whose segments may overlap.
    pub(crate) layers: Vec<Voxels<'static, u8>>,
    /// What a user should know before trusting the image.
    pub warnings: Vec<Warning>,
}

impl Image {
    pub(crate) fn new(voxels: Voxels<'static, f32>, element: DataType) -> Self {
        Self {
            voxels,
            space: Space::default(),
            element,
            is_hu: None,
            segments: Vec::new(),
            layers: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub(crate) fn placed(mut self, space: Space) -> Self {
        self.warnings.extend(space.warnings());
        Self { space, ..self }
    }

    /// Whether the values are HU: as stated, or else by whether they reach below -500.
    pub fn seems_hu(&self) -> bool {
        let by_values = |extremes| Scale::resolve(extremes, None).calibration.is_some();
        self.is_hu.unwrap_or_else(|| Extremes::of(self.voxels.values()).is_some_and(by_values))
    }

    pub(crate) fn convert_to_hu(&mut self, rule: ToHu) -> Result<(), Fault> {
        if self.seems_hu() {
            return Ok(());
        }
        let (slope, intercept) = match rule {
            ToHu::Offset(offset) => (1.0, -offset),
            ToHu::Window([level, width]) => {
                let white = match self.element {
                    DataType::U8 => 255.0,
                    DataType::U16 => 65535.0,
                    _ => 1.0,
                };
                if self.voxels.values().iter().any(|value| !(-1e-3..=white + 1e-3).contains(value)) {
                    return Err(Fault::content(format!(
                        "its values leave 0 to {white}, so they are not a window; check --hu-window"
                    )));
                }
                (width / white, level - width / 2.0)
            }
        };
        self.voxels.values_mut().iter_mut().for_each(|value| *value = *value * slope + intercept);
        self.is_hu = Some(true);
        Ok(())
    }
}

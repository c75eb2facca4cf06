//! The contents of one file.

use lungaug_core::{UnitSource, Units, Voxels, Warning};

use crate::data_type::DataType;
use crate::segments::Segment;
use crate::space::Space;

/// What one file or one DICOM series holds.
#[derive(Clone, Debug)]
pub struct Image<T: Copy + 'static = f32> {
    /// The values, after any slope and intercept that the file states. Of a segmentation, its first layer.
    pub voxels: Voxels<'static, T>,
    /// Where they lie: what the user stated, and else what the file measured. Placeholders are left out.
    pub space: Space,
    /// Where the file's header puts them, which is where a viewer shows them.
    pub header_space: Space,
    /// The type that they were stored in.
    pub element: DataType,
    /// The named parts of a segmentation.
    pub segments: Vec<Segment>,
    /// What a user should know before trusting the image.
    pub warnings: Vec<Warning>,
    /// The units, where the user or the file states them.
    pub(crate) stated_units: Option<Units>,
    /// The further layers of a segmentation whose segments may overlap.
    pub(crate) layers: Vec<Voxels<'static, u8>>,
    /// Whether the slices come from several DICOM files, which other tools may stack in another order.
    pub(crate) is_series: bool,
}

impl<T: Copy> Image<T> {
    /// An image that states neither geometry nor units.
    pub(crate) fn new(voxels: Voxels<'static, T>, element: DataType) -> Self {
        Self {
            voxels,
            space: Space::default(),
            header_space: Space::default(),
            element,
            segments: Vec::new(),
            warnings: Vec::new(),
            stated_units: None,
            layers: Vec::new(),
            is_series: false,
        }
    }

    /// A segmentation, which has at least one layer.
    pub(crate) fn of_segments(mut layers: Vec<Voxels<'static, u8>>, segments: Vec<Segment>) -> Self
    where
        T: From<u8>,
    {
        let image = Self::new(layers.remove(0).map(T::from), DataType::U8);
        Self { stated_units: Some(Units { is_hu: false, source: UnitSource::File }), segments, layers, ..image }
    }

    /// The image with the space that its header gives, and the reader's warnings about that.
    pub(crate) fn with_header(mut self, space: Space, warnings: impl IntoIterator<Item = Warning>) -> Self {
        self.warnings.extend(warnings);
        Self { space: space.clone(), header_space: space, ..self }
    }
}

use lungaug_core::{HasRemedy, Remedy};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why lungs cannot be found or measured. Each message gives the cause, then the remedy.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The values are not HU.
    #[error(
        "its values are not HU, and lungs are found only in CT, not in a radiograph or a picture; if it is CT, state how \
         its values become HU, or supply a lung mask"
    )]
    NotHu,
    /// The values pass for HU, but show no body.
    #[error(
        "it does not look like CT in HU, since little of it has the density of soft tissue; check how its values become \
         HU and that it is no radiograph, or supply a lung mask"
    )]
    NotCt,
    /// The slices are coronal or sagittal, and too few to be resliced axially.
    #[error("its slices are not axial and do not span the chest; give an axial series, or supply a lung mask")]
    NotAxial,
    /// There is nothing to measure.
    #[error("it shows no lung; check that it is a chest CT, or supply a lung mask")]
    NoLung,
    /// The labels mark only findings, and the lungs cannot be found in the image for this reason.
    #[error("the labels do not outline the lung, and the image cannot: {0}")]
    NoOutline(Box<Error>),
    /// A class has no role, and may be a finding outside the lung.
    #[error(
        "{percent_outside}% of `{name}` lies outside the lungs; say whether it is a finding outside them, such as an \
         effusion, or dense lung"
    )]
    UnknownRole {
        /// The class's label.
        label: u8,
        /// Its name.
        name: String,
        /// How much of it lies outside the lungs.
        percent_outside: usize,
    },
    /// A mask, labels or a model make the lung larger than any human's.
    #[error(
        "the lung mask would hold {litres:.0} litres, which no human lungs do; check that the mask, or each class that \
         counts as lung, holds nothing else"
    )]
    ImpossibleMask {
        /// The mask's volume.
        litres: f64,
    },
    /// A mask, labels or a model make the air around the patient lung.
    #[error("the lung mask holds the air around the patient, which no human lungs do; check that it is not inverted")]
    MaskOfRoomAir,
    /// Every label is a class, so none is left to mark unlabelled voxels.
    #[error("it holds all 255 labels, as an image does; check that it is a label map")]
    TooManyLabels,
}

impl Error {
    /// Whether the error is about the label map, and not about the image.
    pub fn concerns_labels(&self) -> bool {
        matches!(self, Self::NoOutline(_) | Self::TooManyLabels | Self::UnknownRole { .. })
    }
}

impl HasRemedy for Error {
    fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::NotHu | Self::NotCt => Some(Remedy::StateUnitsOrSupplyLungs),
            Self::NotAxial | Self::NoLung => Some(Remedy::SupplyLungs),
            Self::NoOutline(cause) => cause.remedy(),
            Self::UnknownRole { label, .. } => Some(Remedy::StateRole(*label)),
            Self::TooManyLabels | Self::ImpossibleMask { .. } | Self::MaskOfRoomAir => None,
        }
    }
}

use lungaug_core::{HasRemedy, Remedy};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why lungs cannot be found or measured. Each message gives the cause, then the remedy.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The values are not HU.
    #[error(
        "its values are not HU, and lungs are found only in CT, not in a radiograph or a picture; if it is CT, say how \
         they become HU with --hu-offset or --hu-window, or give the lungs with --lungs"
    )]
    NotHu,
    /// The values pass for HU, but show no body.
    #[error(
        "it does not look like CT in HU, since little of it has the density of soft tissue; check --hu-offset or \
         --hu-window and that it is no radiograph, or give the lungs with --lungs"
    )]
    NotCt,
    /// The slices are coronal or sagittal, and too few to be cut axially.
    #[error("its slices are not axial and do not span the chest; give an axial series, or the lungs with --lungs")]
    NotAxial,
    /// There is nothing to measure.
    #[error("it shows no lung; check that it is a chest CT, or give the lungs with --lungs")]
    NoLung,
}

impl HasRemedy for Error {
    fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::NotHu | Self::NotCt => Some(Remedy::StateUnitsOrSupplyLungs),
            Self::NotAxial | Self::NoLung => Some(Remedy::SupplyLungs),
        }
    }
}

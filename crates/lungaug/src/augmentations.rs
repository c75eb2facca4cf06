//! Links each augmentation crate. The linker drops a crate that no source names, and its registered steps with it.

#[cfg(feature = "perlin")]
pub use lungaug_perlin as perlin;
#[cfg(feature = "protocol")]
pub use lungaug_protocol as protocol;
#[cfg(feature = "spectral")]
pub use lungaug_spectral as spectral;
#[cfg(feature = "transforms")]
pub use lungaug_transforms as transforms;

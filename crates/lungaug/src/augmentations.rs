//! The linker drops a crate that no source names, and its registrations with it.

#[cfg(feature = "perlin")]
use lungaug_perlin as _;
#[cfg(feature = "protocol")]
use lungaug_protocol as _;
#[cfg(feature = "spectral")]
use lungaug_spectral as _;
#[cfg(feature = "transforms")]
use lungaug_transforms as _;

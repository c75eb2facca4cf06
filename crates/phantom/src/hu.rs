//! The attenuation of each material, in Hounsfield units.

pub const AIR: f32 = -1000.0;
pub const FAT: f32 = -100.0;
pub const FLUID: f32 = 8.0;
pub const BLOOD: f32 = 40.0;
pub const SOFT_TISSUE: f32 = 45.0;
pub const TABLE: f32 = 150.0;
pub const MARROW: f32 = 250.0;
pub const BONE: f32 = 700.0;

//! Lung fields and quantification, from images and label maps.

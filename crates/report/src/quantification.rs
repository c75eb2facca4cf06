//! The page of a quantification.

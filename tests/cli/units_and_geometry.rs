//! Intensity units and geometry: what the user says, what the file says, and what stays unknown.

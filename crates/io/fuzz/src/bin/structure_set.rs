#![no_main]

use lungaug_core::Geometry;
use lungaug_io::Mask;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The grid that the seeds' contours lie on.
    let geometry = Geometry {
        spacing: Some([2.5, 0.8, 0.7]),
        origin: Some([-20.0, 10.0, 100.0]),
        direction: Some([[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [1.0, 0.0, 0.0]]),
    };
    if let Ok(mask) = Mask::read(&lungaug_fuzz::file("set.dcm", bytes)) {
        let _ = mask.on_grid([6, 21, 27], &geometry.into(), &Default::default());
    }
});

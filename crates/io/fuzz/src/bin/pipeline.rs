#![no_main]

use lungaug_transforms as _;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = text.parse::<lungaug_core::Pipeline>().map_err(|error| error.to_string());
});

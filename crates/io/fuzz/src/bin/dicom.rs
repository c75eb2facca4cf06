#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| lungaug_fuzz::read("a.dcm", bytes));

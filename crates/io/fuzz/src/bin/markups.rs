#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = lungaug_io::read_points(&lungaug_fuzz::file("a.mrk.json", bytes));
});

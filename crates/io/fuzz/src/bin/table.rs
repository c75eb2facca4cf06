#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = lungaug_dataset::DataSet::list(&lungaug_fuzz::file("index.csv", bytes), &Default::default());
});

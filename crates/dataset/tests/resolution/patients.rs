use lungaug_dataset::{DataSet, Folds, PatientSource, Split, SplitRecord, SplitSource};

use crate::{Folder, patient_counts, patients_in};

/// Three numbered slices of each of ten patients, with extra cells that follow from the patient and the slice.
fn numbered(header: &str, cells: impl Fn(usize, usize) -> String) -> Result<DataSet, String> {
    let folder = Folder::new();
    folder.index(header, (0..30).map(|n| (format!("images/{n:03}.png"), cells(n / 3, n % 3))));
    folder.open()
}

fn split_word(patient: usize) -> &'static str {
    ["train", "train", "train", "train", "train", "val", "test", "test", "test", "test"][patient]
}

#[test]
fn the_patient_column_is_found_under_its_usual_names() {
    for heading in [
        "patient",
        "MRN",
        "case_id",
        "Case",
        "PID",
        "Subject ID",
        "participant_id",
        "hospital_number",
        "site_patient_id",
    ] {
        let data = numbered(&format!(",{heading}"), |patient, _| format!(",p{patient}")).unwrap();
        assert_eq!(patient_counts(&data), [6, 2, 2], "{heading}");
    }
}

#[test]
fn another_column_that_could_hold_patients_is_named_and_an_attribute_is_not() {
    assert!(numbered(",Proband", |patient, _| format!(",p{patient}")).unwrap_err().contains("`Proband`"));
    let with_a_gap = |patient: usize, z: usize| if patient + z == 0 { ",".into() } else { format!(",p{patient}") };
    assert!(numbered(",donor", with_a_gap).unwrap_err().contains("`donor`"));
    let two_cases_each = |case: usize, _| format!(",c{case},p{}", case / 2);
    assert!(numbered(",case_id,donor", two_cases_each).unwrap_err().contains("`donor`"));
    let data =
        numbered(",id,scanner,age,slice", |patient, z| format!(",{},s{},{patient},{z}", 3 * patient + z, patient % 3));
    let data = data.unwrap();
    assert_eq!((data.patient_source, data.warnings[0].code), (PatientSource::Unknown, "unknown_patients"));
}

#[test]
fn spellings_of_one_patient_are_one_patient_in_drawn_splits_and_in_folds() {
    let spelling = |patient: usize, z: usize| {
        [format!("Zo\u{eb}-{patient}"), format!("ZOE\u{308}_00{patient}"), format!("zo\u{eb} {patient}")][z].clone()
    };
    let data = numbered(",patient", |patient, z| format!(",{}", spelling(patient, z))).unwrap();
    assert_eq!(patient_counts(&data), [6, 2, 2]);
    let folds = Folds::new(&data.cases, 5).unwrap();
    assert_eq!(patient_counts(&data.with_split(&folds.splits(0, None, 0))), [6, 2, 2]);

    let divided =
        numbered(",patient,split", |patient, z| format!(",{},{}", spelling(patient, z), ["train", "val", "test"][z]));
    assert!(divided.unwrap_err().contains("one patient is in two splits"));
}

#[test]
fn ids_that_a_spreadsheet_lost_are_refused() {
    for id in ["N/A", "1.23457E+11"] {
        assert!(numbered(",patient", |_, _| format!(",{id}")).unwrap_err().contains(id));
    }
}

#[test]
fn the_split_column_is_found_by_its_values_or_named() {
    for heading in ["subset", "Usage", "group"] {
        let data =
            numbered(&format!(",patient,{heading}"), |patient, _| format!(",p{patient},{}", split_word(patient)));
        assert_eq!(patients_in(&data.unwrap(), Split::Test), ["p6", "p7", "p8", "p9"], "{heading}");
    }
    assert!(
        numbered(",patient,is_test", |patient, _| format!(",p{patient},{}", patient % 2))
            .unwrap_err()
            .contains("`is_test`")
    );
    assert!(
        numbered(",a,b", |patient, _| format!(",{0},{0}", split_word(patient)))
            .unwrap_err()
            .contains("both hold splits")
    );
}

#[test]
fn a_split_in_the_paths_is_kept_and_checked() {
    let folder = Folder::new();
    let rows = |split: fn(usize) -> &'static str| {
        (0..30).map(move |n| (format!("{}/p{}_z{n}.png", split(n), n / 3), String::new()))
    };
    folder.index("", rows(|n| split_word(n / 3)));
    assert_eq!(patients_in(&folder.open().unwrap(), Split::Test), ["p6", "p7", "p8", "p9"]);
    folder.index("", rows(|n| split_word(n % 10)));
    assert!(folder.open().unwrap_err().contains("one patient is in two splits"));
}

#[test]
fn validation_patients_are_drawn_from_training_where_only_train_and_test_are_given() {
    let data =
        numbered(",patient,split", |patient, _| format!(",p{patient},{}", split_word(patient).replace("val", "train")))
            .unwrap();
    assert_eq!((patient_counts(&data), data.split_source), ([5, 1, 4], SplitSource::ValidationDrawn));
    assert_eq!(patients_in(&data, Split::Test), ["p6", "p7", "p8", "p9"]);
}

/// Six scans, each with a copy that is mixed with the next scan, as far as `record` says so.
fn augmented(record: &str) -> DataSet {
    let folder = Folder::new();
    let names = (0..6).flat_map(|n| [format!("images/s{n}_z0.png"), format!("images/s{n}_z0_aug1.png")]);
    folder.index("", names.map(|name| (name, String::new())));
    let copy = |n| {
        format!(
            r#"{{"image": "images/s{n}_z0_aug1.png", "source": "images/s{n}_z0.png", "record": {{"steps": [{{"name": "mixup", "applied": true, "partner": {{"index": 0, "steps": []}}}}]}}}}"#
        )
    };
    folder
        .text("record.json", &format!(r#"{{"copies": [{}]{record}}}"#, (0..6).map(copy).collect::<Vec<_>>().join(",")));
    folder.open().unwrap()
}

#[test]
fn copies_are_only_trained_on_and_carry_no_held_out_patient() {
    let partners = (0..6).map(|n| format!(r#""images/s{n}_z0_aug1.png": ["images/s{}_z0.png"]"#, (n + 1) % 6));
    let data = augmented(&format!(r#", "mixed_with": {{{}}}"#, partners.collect::<Vec<_>>().join(",")));
    assert_eq!(patient_counts(&data), [4, 1, 1]);
    let training = patients_in(&data, Split::Train);
    let copies: Vec<_> = data.cases.iter().filter_map(|case| Some((case, case.copy.as_ref()?))).collect();
    assert!(copies.len() >= 2);
    for (case, copy) in copies {
        assert!(case.split == Split::Train && training.contains(&copy.mixed_with[0].as_str()));
    }
    // A record that does not list the partners may have mixed in anyone.
    assert!(augmented("").cases.iter().all(|case| case.copy.is_none()));
}

#[test]
fn a_recorded_split_is_applied_to_its_own_data_set_and_guards_a_changed_one() {
    let open = |word: fn(usize) -> &'static str| {
        numbered(",patient,split", |patient, _| format!(",p{patient},{}", word(patient))).unwrap()
    };
    let data = open(split_word);
    let fold = data.with_split(&Folds::new(&data.cases, 5).unwrap().splits(2, Some(3), 0));
    let record = SplitRecord::of(&fold);
    let applied = record.apply(open(split_word), Split::Test).unwrap();
    assert_eq!(patient_counts(&applied), [3, 2, 2]);
    assert_eq!(patients_in(&applied, Split::Test), patients_in(&fold, Split::Test));

    let error = record.apply(open(|_| "test"), Split::Test).unwrap_err();
    assert!(error.to_string().contains("trained on this patient"));
    let strangers = numbered(",patient,split", |patient, _| format!(",q{patient},test")).unwrap();
    assert_eq!(patient_counts(&record.apply(strangers, Split::Test).unwrap()), [0, 0, 10]);
}

use lungaug_core::{Class, Voxels};

use super::{Maps, Measured, ScoringError, ScoringRules, UnmatchedLabels};
use crate::{Bootstrap, LesionCounts, VoxelVolumes};

/// A case of one row of pixels. `digits` spells its reference, its prediction and, optionally, its lung mask.
fn case(rules: &ScoringRules, patient: &str, digits: &[&str], spacing: Option<[f64; 3]>) -> Measured {
    let map = |row: &&str| Voxels::new([1, 1, row.len()], row.bytes().map(|digit| digit - b'0').collect::<Vec<_>>());
    let maps: Vec<_> = digits.iter().map(map).collect();
    let voxels =
        spacing.map(|mm| VoxelVolumes { axis: 0, ml: vec![mm.iter().product::<f64>() / 1000.0], is_estimate: false });
    let maps = Maps { lungs: maps.get(2), spacing, voxel_volumes: voxels.as_ref(), ..Maps::new(&maps[0], &maps[1]) };
    rules.measure("case".into(), patient.into(), maps)
}

#[test]
fn dice_is_pooled_within_a_patient_and_averaged_over_patients() {
    let rules = ScoringRules::default();
    let cases = [("a", ["1100", "1000"]), ("b", ["1111", "1111"]), ("a", ["1100", "0000"]), ("c", ["0000", "0001"])];
    let scores = rules.summarise(&cases.map(|(patient, maps)| case(&rules, patient, &maps, None)), Bootstrap::NONE);
    let dice: Vec<_> = scores.by_patient.iter().map(|patient| patient.classes[1].dice).collect();
    assert_eq!(dice, [Some(0.4), Some(1.0), None]);
    let class = &scores.classes[1];
    assert_eq!(class.dice.map(|dice| (dice.mean, dice.count, dice.interval)), Some((0.7, 2, None)));
    assert_eq!((class.scores.f1, class.missed, class.false_alarms), (Some(10.0 / 14.0), 1, 1));
}

#[test]
fn no_mean_takes_in_the_background() {
    let summary = |rules: ScoringRules| {
        let cases = [("a", ["00001122", "00001020"]), ("b", ["0000", "0000"])];
        let cases = cases.map(|(patient, maps)| case(&rules, patient, &maps, None));
        let scores = rules.summarise(&cases, Bootstrap::NONE);
        assert_eq!(cases.each_ref().map(|case| rules.mean_dice(case)), [scores.by_patient[0].mean_dice, None]);
        (scores.mean_dice.map(|dice| (dice.mean, dice.count)), scores.mean_recall)
    };
    assert_eq!(summary(ScoringRules::default()), (Some((2.0 / 3.0, 1)), Some(0.5)));
    let rules = ScoringRules { disease: vec![2], ..ScoringRules::default() };
    let cases = [case(&rules, "a", &["11112", "11110"], None), case(&rules, "b", &["11", "11"], None)];
    assert_eq!(rules.summarise(&cases, Bootstrap::NONE).mean_dice.map(|dice| (dice.mean, dice.count)), Some((0.0, 1)));
}

#[test]
fn a_patient_s_volume_is_the_sum_of_their_cases_unless_one_is_unknown() {
    let rules = ScoringRules { ignored: vec![9], unlabelled: Some(9), lesions: true, ..ScoringRules::default() };
    let one_ml = Some([10.0; 3]);
    let cases = [
        case(&rules, "a", &["11010", "10000"], one_ml),
        case(&rules, "a", &["00000", "00001"], one_ml),
        case(&rules, "no spacing", &["1", "1"], one_ml),
        case(&rules, "no spacing", &["1", "1"], None),
        case(&rules, "partly labelled", &["1909", "1101"], one_ml),
    ];
    let scores = rules.summarise(&cases, Bootstrap::NONE);
    let volumes = scores.by_patient.iter().map(|patient| (patient.classes[1].ml, patient.classes[1].predicted_ml));
    assert_eq!(volumes.collect::<Vec<_>>(), [(Some(3.0), Some(2.0)), (None, None), (None, None)]);
    let [background, lesion] = &scores.classes[..] else { panic!("there are two classes") };
    assert_eq!((lesion.volume.unwrap().bias_ml.mean, scores.patients_without_volumes), (-1.0, 2));
    assert_eq!(lesion.lesions, Some(LesionCounts { found: 4, missed: 1, false_positives: 1 }));
    assert_eq!((background.background, background.volume, background.lesions), (true, None, None));
}

#[test]
fn a_class_0_of_lung_does_not_take_in_what_lies_outside_the_lung() {
    let classes = [0, 1].map(|label| Class { label, name: label.to_string(), role: None, members: vec![label] });
    let rules = ScoringRules::default().for_model(&classes, true);
    let scores = rules.summarise(&[case(&rules, "a", &["00001", "00011", "00111"], Some([10.0; 3]))], Bootstrap::NONE);
    let class = &scores.by_patient[0].classes[0];
    assert_eq!((class.ml, class.predicted_ml, scores.mean_recall), (Some(2.0), Some(1.0), Some(0.75)));
}

#[test]
fn the_lung_comes_from_the_mask_or_else_from_the_reference_labels() {
    let rules = ScoringRules { inside_lung: true, outside: vec![0], ignored: vec![3], ..ScoringRules::default() };
    let score = |maps: &[&str]| rules.summarise(&[case(&rules, "a", maps, None)], Bootstrap::NONE);
    let by_labels = score(&["001123", "211022"]);
    assert_eq!((by_labels.accuracy, by_labels.left_out_labels), (Some(2.0 / 3.0), vec![0, 3]));
    assert_eq!(score(&["001123", "211022", "012201"]).confusion, [[0, 1], [1, 1]]);
}

#[test]
fn members_of_a_class_count_as_one_and_other_labels_follow_it() {
    let disease = Class { label: 2, name: "disease".into(), role: None, members: vec![2, 3] };
    let rules = ScoringRules { classes: vec![disease], hd95: true, ..ScoringRules::default() };
    let scores = rules.summarise(&[case(&rules, "a", &["02330", "02220"], None)], Bootstrap::NONE);
    assert_eq!(scores.classes.iter().map(|class| class.label).collect::<Vec<_>>(), [2, 0]);
    assert_eq!((scores.accuracy, scores.by_case[0].classes[0].hd95), (Some(1.0), Some(0.0)));
}

#[test]
fn millimetres_and_pixels_are_never_averaged() {
    let rules = ScoringRules { hd95: true, ..ScoringRules::default() };
    let cases = [Some([0.5; 3]), None].map(|spacing| case(&rules, "a", &["10000", "00001"], spacing));
    let summary = |cases| {
        let scores = rules.summarise(cases, Bootstrap::NONE);
        (scores.classes[1].hd95.unwrap().mean, scores.hd95_unit.unwrap(), scores.cases_without_spacing)
    };
    assert_eq!([summary(&cases), summary(&cases[1..])], [(2.0, "mm", 1), (4.0, "px", 0)]);
}

#[test]
fn intervals_resample_patients_and_not_their_slices() {
    let rules = ScoringRules::default();
    let slice =
        |patient: &str, is_correct: bool| case(&rules, patient, &["1", if is_correct { "1" } else { "0" }], None);
    let interval = |patient: fn(usize) -> usize, seed| {
        let cases: Vec<_> = (0..400).map(|number| slice(&patient(number).to_string(), number % 2 == 0)).collect();
        rules.summarise(&cases, Bootstrap { seed, ..Bootstrap::default() }).accuracy_interval
    };
    assert_eq!([interval(|_| 0, 0), interval(|number| number % 2, 0)], [None, Some([0.0, 1.0])]);
    // 400 fair coins have a standard error of 0.025.
    let [low, high] = interval(|number| number, 0).unwrap();
    assert!((low - 0.451).abs() < 0.006 && (high - 0.549).abs() < 0.006, "{low} {high}");
    assert_eq!(interval(|number| number, 0), Some([low, high]));
}

#[test]
fn patient_ids_are_compared_as_they_are() {
    let rules = ScoringRules::default();
    let cases = ["a", "A", "a"].map(|patient| case(&rules, patient, &["1", "1"], None));
    let scores = rules.summarise(&cases, Bootstrap::NONE);
    assert_eq!(scores.by_patient.iter().map(|patient| &patient.patient).collect::<Vec<_>>(), ["a", "A"]);
}

#[test]
fn meaningless_scores_are_refused() {
    let check = |rules: &ScoringRules, reference: &str| {
        let cases = [case(rules, "a", &[reference, "011"], None)];
        rules.check_scores(&cases, &rules.summarise(&cases, Bootstrap::NONE), &[2, 3])
    };
    let rules = ScoringRules { inside_lung: true, outside: vec![0], ..ScoringRules::default() };
    assert_eq!(check(&rules, "012"), Ok(()));
    assert_eq!(check(&rules, "023"), Err(ScoringError::MasksMarkNoLung { labels: vec![2, 3] }));
    assert_eq!(check(&rules, "000"), Err(ScoringError::NothingToScore { left_out: vec![0] }));
}

#[test]
fn labels_are_unmatched_only_if_each_side_has_its_own() {
    let rules = ScoringRules::default();
    let unmatched =
        |maps: &[&str]| rules.summarise(&[case(&rules, "a", maps, None)], Bootstrap::NONE).unmatched_labels();
    assert_eq!(unmatched(&["012", "011"]), Ok(None));
    assert_eq!(unmatched(&["012", "013"]), Ok(Some(UnmatchedLabels { reference: vec![2], other: vec![3] })));
}

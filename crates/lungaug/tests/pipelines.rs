//! The pipeline text, seeds, copies, mixes and records, with steps from several crates.

#![cfg(all(feature = "transforms", feature = "spectral", feature = "perlin"))]

use lungaug::core::{Error, HasRemedy, Labels, Pipeline, Record, Remedy, Sample, Seed, Voxels};

fn pipeline(text: &str) -> Pipeline {
    text.parse().unwrap()
}

fn roi(hu: f32, class: u8) -> Sample<'static> {
    let image = Voxels::from_fn([1, 40, 40], |[_, y, x]| hu + (y + 2 * x) as f32);
    Sample::new(image).unwrap().with_labels(Voxels::filled([1, 40, 40], class)).unwrap()
}

#[test]
fn errors_in_the_text_get_their_column_and_the_nearest_match() {
    let cases = [
        ("flip + elastc", "unknown augmentation `elastc`; did you mean `elastic`? (column 8"),
        ("noise", "did you mean `gaussian_noise`? (column 1"),
        ("affine(degree=5)", "`affine` has no parameter `degree`; did you mean `degrees`? (column 8"),
        ("dwt(wavelet=har)", "did you mean `haar`? (column 13"),
        ("dwt(levels=2.5)", "it takes a whole number, from 1 to 16 (column 12"),
        ("flip(p=2)", "it takes a number, from 0 to 1 (column 8"),
        ("gamma(gamma=2..1)", "the range runs backwards; write `1..2` (column 13"),
        ("gamma(gamma=1mm)", "it takes a number or a range"),
        ("dct(0.01)", "as in `eta=0.01` (column 5"),
        ("dct(eta=1, eta=2)", "given twice"),
        ("flip affine", "expected `+` between steps (column 6"),
        ("flip +", "expected the name of an augmentation (column 7"),
        ("blur(sigma=1", "expected `,` or `)`"),
        ("blur(sigma=é)", "expected a value"),
        (&"one_of(".repeat(100), "nested over"),
        (&["mixup"; 20].join("+"), "mixes in a row"),
    ];
    for (text, expected) in cases {
        let message = text.parse::<Pipeline>().unwrap_err().to_string();
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn the_text_takes_spaces_exponents_units_and_nesting() {
    let parsed = pipeline(" one_of( blur(sigma = .5..1e+0 mm,) + identity,\n gamma(invert=True), p=0.5 )");
    let spelt = "one_of(blur(sigma=0.5..1mm, per_axis=false) + identity, gamma(gamma=0.8..1.2, invert=true, keep_moments=false), weights=[], p=0.5)";
    assert_eq!(parsed.to_string(), spelt);
}

#[test]
fn parameters_that_contradict_each_other_are_refused_when_parsed() {
    let cases = [
        ("one_of(flip, blur, weights=[1])", "one_of: give 2 weights"),
        ("one_of(flip, blur, weights=[0, 0])", "not all 0"),
        ("flip + one_of(window(to=1), p=0)", "window: `to` needs two different ends"),
        ("quarter_turn(turns=[])", "`turns` is empty"),
        ("flip(axes=[])", "`axes` is empty"),
        ("flip(swap=[[1, 2], [2, 3]])", "`swap` has label 2 in two pairs"),
        ("flip(swap_lungs=[[1, 2], [1, 2]])", "`swap_lungs` has label 1 in two pairs"),
        ("crop(size=[1, 2, 3, 4])", "`size` has 4 numbers"),
        ("pad(size=[])", "`size` has 0 numbers"),
        ("resize(size=[])", "`size` has 0 numbers"),
        ("resample(spacing=[1, 1, 1, 1])", "`spacing` has 4 numbers"),
        ("dwt(bands=details, skip=2)", "leaves no details"),
        ("perlin_mix(class_sizes=[[6, 40mm]])", "in the unit of `size`"),
    ];
    for (text, expected) in cases {
        let error = text.parse::<Pipeline>().unwrap_err();
        assert!(matches!(error, Error::Step { .. }) && error.to_string().contains(expected), "{text}: {error}");
    }
}

#[test]
fn the_concise_text_drops_defaults_inside_groups_too() {
    let steps = pipeline(
        "dwt(eta=5e-3, levels=3, p=1) + one_of(blur(sigma=0.5..1mm, per_axis=false) + flip(chance=0.5), \
         one_of(gamma(invert=TRUE), identity), weights=[], p=0.5)",
    );
    let concise = "dwt(levels=3) + one_of(blur(sigma=0.5..1mm) + flip, one_of(gamma(invert=true), identity), p=0.5)";
    assert_eq!(steps.concise(), concise);
    assert_eq!(pipeline(concise).to_string(), steps.to_string());
}

#[test]
fn a_description_gives_what_differs_from_the_defaults() {
    assert_eq!(
        pipeline("flip + affine(degrees=-20..20, scale=0.8..1.25, p=0.5)").describe(),
        "random flips; random rotation, scaling and translation (degrees -20 to 20, scale 0.8 to 1.25; probability 0.5)"
    );
    assert_eq!(
        pipeline("one_of(blur(sigma=1..2mm, per_axis=true), elastic(shift=5) + window(level=40), p=0.3)").describe(),
        "one of several pipelines, chosen at random (probability 0.3): \
         [random Gaussian blur (sigma 1 to 2 mm, per axis on)] or \
         [random elastic deformation (shift 5 px); intensity windowing (level 40 HU)]"
    );
}

#[test]
fn a_missing_partner_or_spacing_carries_its_remedy() {
    let remedy = |text: &str| pipeline(text).apply(roi(0.0, 1), None, Seed::new(0)).unwrap_err().remedy();
    assert_eq!(remedy("mixup"), Some(Remedy::SupplyPartner));
    assert_eq!(remedy("blur(sigma=1mm)"), Some(Remedy::StateSpacing));
}

#[test]
fn seed_epoch_index_and_step_each_change_the_draws() {
    let seed = Seed::new(7);
    let records = [seed, Seed::new(8), seed.epoch(1), seed.index(1), seed.epoch(1).index(1)]
        .map(|seed| pipeline("gamma + gamma").apply(roi(-900.0, 1), None, seed).unwrap().record);
    let mut drawn: Vec<String> =
        records.iter().flat_map(|record| &record.steps).map(|step| step.drawn.to_string()).collect();
    drawn.sort();
    drawn.dedup();
    assert_eq!(drawn.len(), 10);
}

#[test]
fn copies_spread_the_first_such_step_alone() {
    let sample = roi(-900.0, 1);
    let drawn = |text: &str, step: usize, pointer: &str| -> Vec<f64> {
        let value = |record: Record| record.steps[step].drawn.pointer(pointer).unwrap().as_f64().unwrap();
        pipeline(text)
            .copies(&sample, None, 5, Seed::new(0))
            .iter()
            .map(|copy| (value(copy.unwrap().record) * 1e6).round() / 1e6)
            .collect()
    };
    assert_eq!(drawn("flip + dct(eta=0.5) + gamma", 1, "/rho"), [0.1, 0.2, 0.3, 0.4, 0.5]);
    assert_eq!(drawn("gamma", 0, ""), [0.8, 0.9, 1.0, 1.1, 1.2]);
    assert_eq!(drawn("elastic(shift=1..9)", 0, "/shift/value"), [1.0, 3.0, 5.0, 7.0, 9.0]);
    assert_ne!(drawn("dwt + gamma", 1, ""), [0.8, 0.9, 1.0, 1.1, 1.2]);
}

#[test]
fn p_and_weights_are_probabilities() {
    let steps = pipeline("identity(p=0.3) + one_of(identity, identity, weights=[1, 4])");
    let sample = roi(0.0, 1);
    let records: Vec<_> =
        (0..2000).map(|seed| steps.apply(sample.borrowed(), None, Seed::new(seed)).unwrap().record).collect();
    assert!(records.iter().filter(|record| record.steps[0].applied).count().abs_diff(600) < 70);
    assert!(records.iter().filter(|record| record.steps[1].drawn == 1).count().abs_diff(1600) < 60);
}

#[test]
fn the_steps_before_a_mix_run_on_the_partner_with_their_own_draws() {
    let steps = pipeline("brightness + one_of(crop(size=30) + perlin_mix)");
    let mixed = steps.apply(roi(-900.0, 1), Some(&roi(-100.0, 2)), Seed::new(3)).unwrap();
    let partner = mixed.record.steps[1].steps[1].partner.as_ref().unwrap();
    assert_eq!(partner.steps.iter().map(|step| &step.name).collect::<Vec<_>>(), ["brightness", "crop"]);
    assert_ne!(partner.steps[0].drawn, mixed.record.steps[0].drawn);
    let labels = mixed.sample.labels().unwrap().hard();
    assert_eq!(labels.distinct(), [1, 2]);
    assert!(
        mixed.sample.image().values().iter().zip(labels.values()).all(|(&hu, &label)| (hu > -500.0) == (label == 2))
    );
}

#[test]
fn a_mix_refuses_a_partner_that_is_missing_or_unlike() {
    let error = |partner: Option<&Sample>| {
        pipeline("mixup").apply(roi(0.0, 1), partner.map(|p| p as _), Seed::new(0)).unwrap_err().to_string()
    };
    assert_eq!(error(None), "mixup: it mixes two samples; give a partner");
    assert!(
        error(Some(&Sample::new(Voxels::filled([1, 9, 9], 0.0)).unwrap())).contains("40x40 but its partner is 9x9")
    );
    assert!(error(Some(&Sample::new(Voxels::filled([1, 40, 40], 0.0)).unwrap())).contains("its partner has none"));
}

#[test]
fn soft_labels_follow_the_image_through_a_mix_and_a_warp() {
    let flat = |hu, class| {
        Sample::new(Voxels::filled([1, 64, 64], hu)).unwrap().with_labels(Voxels::filled([1, 64, 64], class)).unwrap()
    };
    for text in ["perlin_mix(edge=6) + affine(border=reflect)", "mixup(alpha=5) + flip"] {
        let mixed = pipeline(text).apply(flat(0.0, 1), Some(&flat(100.0, 2)), Seed::new(1)).unwrap().sample;
        let Some(Labels::Soft(soft)) = mixed.labels() else { panic!("{text} gives hard labels") };
        let probabilities = soft.iter().find(|(label, _)| *label == 2).unwrap().1.values();
        assert!(
            probabilities
                .iter()
                .zip(mixed.image().values())
                .all(|(probability, hu)| (100.0 * probability - hu).abs() < 1e-3)
        );
        assert!(probabilities.iter().any(|probability| (0.2..0.8).contains(probability)));
    }
}

#[test]
fn balanced_mixup_picks_a_rare_class_as_often_as_a_common_one() {
    let partners: Vec<_> = (0..10).map(|index| roi(0.0, if index == 4 { 2 } else { 1 })).collect();
    let steps = pipeline("mixup(balanced=true)");
    let picks_rare = |&seed: &u64| {
        let record = steps.apply(roi(0.0, 1), Some(&partners), Seed::new(seed)).unwrap().record;
        record.steps[0].partner.as_ref().unwrap().index == 4
    };
    assert!((0..400).filter(picks_rare).count().abs_diff(200) < 35);
}

#[test]
fn a_perlin_mask_is_half_each_and_coarser_for_a_class_that_asks() {
    let mask = |text: &str, class, seed| {
        let mixed = pipeline(text).apply(roi(0.0, 1), Some(&roi(0.0, class)), Seed::new(seed)).unwrap();
        mixed.sample.labels().unwrap().hard().into_vec()
    };
    let edges = |class| {
        let masks = (0..100).map(|seed| mask("perlin_mix(size=8, class_sizes=[[6, 32]])", class, seed));
        masks.map(|labels| labels.windows(2).filter(|pair| pair[0] != pair[1]).count()).sum::<usize>()
    };
    assert!(edges(2) > 2 * edges(6));
    let own = (0..200).flat_map(|seed| mask("perlin_mix", 2, seed)).filter(|&label| label == 1).count();
    assert!((own as f64 / (200.0 * 1600.0) - 0.5).abs() < 0.02);
}

#[test]
fn a_record_of_format_1_replays_and_a_misfit_is_refused() {
    let stored = r#"{"format": 1, "pipeline": "flip + gamma", "shape_zyx": [1, 1, 3], "steps": [
        {"name": "flip", "applied": true, "drawn": [false, false, true]}, {"name": "gamma", "applied": true, "drawn": 2.0}]}"#;
    let record: Record = serde_json::from_str(stored).unwrap();
    let sample = Sample::new(Voxels::new([1, 1, 3], vec![0.0, 4.0, 8.0])).unwrap();
    let steps = pipeline("flip + gamma");
    assert_eq!(steps.replay(&record, sample.borrowed(), None).unwrap().sample.image().values(), [8.0, 2.0, 0.0]);
    let error =
        |steps: &Pipeline, record: &Record, sample: Sample| steps.replay(record, sample, None).unwrap_err().to_string();
    assert!(error(&steps, &record, roi(0.0, 1)).contains("drawn for an image of 1x3"));
    assert!(error(&pipeline("flip"), &record, sample.borrowed()).contains("made by `flip + gamma`"));
    assert!(error(&steps, &Record { format: 2, ..record }, sample).contains("newer lungaug"));
}

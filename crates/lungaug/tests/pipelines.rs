//! The pipeline text, seeds, copies, mixes and records.

use lungaug::core::{Labels, Pipeline, Record, Sample, Seed, Voxels};

fn pipeline(text: &str) -> Pipeline {
    text.parse().unwrap()
}

fn roi(hu: f32, class: u8) -> Sample<'static> {
    let image = Voxels::from_fn([1, 40, 40], |[_, y, x]| hu + (y + 2 * x) as f32);
    Sample::new(image).unwrap().with_labels(Voxels::filled([1, 40, 40], class)).unwrap()
}

#[test]
fn faults_in_the_text_get_their_column_and_the_nearest_match() {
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
    let (steps, sample) = (pipeline("identity(p=0.3) + one_of(identity, identity, weights=[1, 4])"), roi(0.0, 1));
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
    let fault = |partner: Option<&Sample>| {
        pipeline("mixup").apply(roi(0.0, 1), partner.map(|p| p as _), Seed::new(0)).unwrap_err().to_string()
    };
    assert_eq!(fault(None), "mixup: it mixes two samples; give a partner");
    assert!(
        fault(Some(&Sample::new(Voxels::filled([1, 9, 9], 0.0)).unwrap())).contains("40x40 but its partner is 9x9")
    );
    assert!(fault(Some(&Sample::new(Voxels::filled([1, 40, 40], 0.0)).unwrap())).contains("its partner has none"));
}

#[test]
fn soft_labels_follow_the_image_through_a_mix_and_a_warp() {
    let flat = |hu, class| {
        Sample::new(Voxels::filled([1, 64, 64], hu)).unwrap().with_labels(Voxels::filled([1, 64, 64], class)).unwrap()
    };
    for text in ["perlin_mix(edge=6) + affine(border=reflect)", "mixup(alpha=5) + flip"] {
        let mixed = pipeline(text).apply(flat(0.0, 1), Some(&flat(100.0, 2)), Seed::new(1)).unwrap().sample;
        let Some(Labels::Soft(soft)) = mixed.labels() else { panic!("{text} gives hard labels") };
        let shares = soft.iter().find(|(label, _)| *label == 2).unwrap().1.values();
        assert!(shares.iter().zip(mixed.image().values()).all(|(share, hu)| (100.0 * share - hu).abs() < 1e-3));
        assert!(shares.iter().any(|share| (0.2..0.8).contains(share)));
    }
}

#[test]
fn balanced_mixup_picks_a_rare_class_as_often_as_a_common_one() {
    let (partners, steps): (Vec<_>, _) =
        ((0..10).map(|i| roi(0.0, 1 + u8::from(i == 4))).collect(), pipeline("mixup(balanced=true)"));
    let picks_rare = |&seed: &u64| {
        steps.apply(roi(0.0, 1), Some(&partners), Seed::new(seed)).unwrap().record.steps[0]
            .partner
            .as_ref()
            .unwrap()
            .index
            == 4
    };
    assert!((0..400).filter(picks_rare).count().abs_diff(200) < 35);
}

#[test]
fn a_perlin_mask_is_half_each_and_coarser_for_a_class_that_asks() {
    let mask = |text: &str, class, seed| {
        pipeline(text)
            .apply(roi(0.0, 1), Some(&roi(0.0, class)), Seed::new(seed))
            .unwrap()
            .sample
            .labels()
            .unwrap()
            .hard()
            .into_vec()
    };
    let edges = |class| {
        (0..100)
            .map(|seed| {
                mask("perlin_mix(size=8, class_sizes=[[6, 32]])", class, seed)
                    .windows(2)
                    .filter(|pair| pair[0] != pair[1])
                    .count()
            })
            .sum::<usize>()
    };
    assert!(edges(2) > 2 * edges(6));
    let own = (0..200).flat_map(|seed| mask("perlin_mix", 2, seed)).filter(|&label| label == 1).count();
    assert!((own as f64 / (200.0 * 1600.0) - 0.5).abs() < 0.02);
}

#[test]
fn a_record_of_format_1_replays_and_a_misfit_is_refused() {
    let stored = r#"{"format": 1, "pipeline": "flip + gamma", "shape_zyx": [1, 1, 3], "steps": [
        {"name": "flip", "applied": true, "drawn": [false, false, true]}, {"name": "gamma", "applied": true, "drawn": 2.0}]}"#;
    let (record, sample): (Record, _) =
        (serde_json::from_str(stored).unwrap(), Sample::new(Voxels::new([1, 1, 3], vec![0.0, 4.0, 8.0])).unwrap());
    let steps = pipeline("flip + gamma");
    assert_eq!(steps.replay(&record, sample.borrowed(), None).unwrap().sample.image().values(), [8.0, 2.0, 0.0]);
    let fault =
        |steps: &Pipeline, record: &Record, sample: Sample| steps.replay(record, sample, None).unwrap_err().to_string();
    assert!(fault(&steps, &record, roi(0.0, 1)).contains("drawn for an image of 1x3"));
    assert!(fault(&pipeline("flip"), &record, sample.borrowed()).contains("made by `flip + gamma`"));
    assert!(fault(&steps, &Record { format: 2, ..record }, sample).contains("newer lungaug"));
}

//! 255 as a class, and labels that the scheme ignores.

use lungaug::core::{LabelScheme, Voxels};
use lungaug::lung::{Labelling, LungMask, Stack, quantify};

use super::{assert_near, figure, with_chest};
use crate::scratch::Scratch;

/// Outside, normal lung and disease, with the label `disease` for the last.
fn relabelled(labels: &Voxels<u8>, disease: u8) -> Voxels<'static, f32> {
    labels.map(|label| if label > 1 { disease } else { label }.into())
}

#[test]
fn disease_has_the_same_figures_under_label_255_as_under_label_2() {
    let (scratch, scan) = with_chest();
    let sparse = Voxels::from_fn(scan.labels.shape(), |at| scan.labels.at(at) * u8::from([3, 7].contains(&at[0])));
    let one_slice = Voxels::from_fn(scan.labels.shape(), |at| scan.labels.at(at) * u8::from(at[0] == 5));
    for (labels, options) in
        [(&scan.labels, ""), (&scan.labels, "--cells 6"), (&sparse, "--unlabelled ignore"), (&one_slice, "")]
    {
        let [low, high] = [2, 255].map(|disease| {
            scratch.write("drawn.nii", &relabelled(labels, disease), &scan.geometry);
            scratch.json(&format!("quantify ct.nii --labels drawn.nii --disease {disease} {options} -o out --force"))
        });
        assert!(figure(&low, "/regions/0/disease_percent") > 1.0);
        for path in ["/lung_ml", "/regions/0/disease_percent", "/regions/1/disease_percent"] {
            assert_eq!(figure(&high, path), figure(&low, path), "{path} with `{options}`");
        }
        assert_eq!(high["labelled_slices"], low["labelled_slices"]);
    }
}

#[test]
fn a_model_s_class_255_is_counted_in_cells() {
    let scratch = Scratch::with_cohort();
    scratch.json("train index.csv --cells 4 --disease 2 --set batch=2 --set width=4 --steps 20 -o run");
    let line = "quantify images/4.nii.gz --model run -o out --force";
    let before = scratch.json(line);
    let classes = before["regions"][0]["classes"].as_array().unwrap();
    let commonest = classes.iter().max_by(|a, b| figure(a, "/percent").total_cmp(&figure(b, "/percent"))).unwrap();

    let mut run: serde_json::Value = serde_json::from_str(&scratch.text("run/run.json")).unwrap();
    let mut run_classes = run["classes"].as_array_mut().unwrap().iter_mut();
    let class = run_classes.find(|class| class["label"] == commonest["label"]).unwrap();
    class["label"] = 255.into();
    class["members"] = vec![255].into();
    scratch.write_text("run/run.json", &run.to_string());
    let after = scratch.json(line);
    let renumbered = after["regions"][0]["classes"].as_array().unwrap().iter().find(|class| class["label"] == 255);
    // A tied cell goes to the higher label.
    assert_near(figure(renumbered.unwrap(), "/percent"), figure(commonest, "/percent"), 0.1);
}

#[test]
fn ignored_labels_enter_no_percentage_and_stay_lung() {
    let (_, scan) = with_chest();
    let counts = scan.labels.histogram();
    let scheme = LabelScheme { ignored: vec![2, 3], ..LabelScheme::default() };
    let mut labelling = Labelling::drawn(scan.labels.clone(), &scheme).unwrap();
    let stack = Stack::new(scan.labels.shape(), scan.geometry, &[]);
    let sample = scan.into_sample();
    let lungs = LungMask::of(&sample, stack.geometry(), Some(&mut labelling)).unwrap();
    let whole = quantify(&sample, &stack, lungs, Some(labelling), None).unwrap().regions.remove(0);

    let lung = counts[1..].iter().sum::<usize>() as f64;
    let counted = lung - (counts[2] + counts[3]) as f64;
    assert!(counted < lung && whole.classes.iter().all(|class| !scheme.ignored.contains(&class.label)));
    assert_near(whole.classes[0].percent.unwrap(), 100.0 * counts[1] as f64 / counted, 1e-9);
    assert_near(whole.labelled_percent.unwrap(), 100.0 * counted / lung, 1e-9);
}

//! Outputs that would replace what a command reads, or what is no ordinary file.

use std::os::unix::fs::symlink;

use super::{refusals, with_run};

#[test]
fn not_even_force_replaces_an_input() {
    let scratch = with_run();
    symlink("images", scratch.path("linked")).unwrap();
    symlink("nowhere", scratch.path("dangling.nii")).unwrap();
    scratch.json("convert images/0.nii.gz flat.png --slice 1 --add 2000");
    scratch.json("convert images/0.nii.gz pair.mhd");
    std::fs::rename(scratch.path("pair.mhd"), scratch.path("renamed.mhd")).unwrap();
    scratch.write_text(
        "pair.nhdr",
        "NRRD0004\ntype: short\ndimension: 2\nsizes: 9 9\nendian: little\nencoding: raw\ndata file: pair.raw\n",
    );
    scratch.write_text("cases.csv", &scratch.text("index.csv"));
    scratch.write_text("regions.csv", &scratch.text("index.csv"));
    scratch.write_text("recipe.toml", "# Mine\nsteps = 1\n");
    scratch.write_text("study.toml", "dataset = 'index.csv'\narms = [{ augmentation = 'flip' }]\nsettings.steps = 1\n");
    let lines = [
        "convert images/0.nii.gz linked/../images/0.nii.gz --force",
        "convert images/0.nii.gz absent/../images/0.nii.gz --force",
        "convert labels/0.nii.gz linked/0.nii.gz --like images/0.nii.gz --force",
        "convert renamed.mhd pair.mhd --add 1 --force",
        "convert pair.nhdr pair.mhd --force",
        "convert images/0.nii.gz dangling.nii",
        "augment index.csv -a flip -o . --force",
        "preview flat.png -a flip -o flat.png --force",
        "inspect images --draft images/0.nii.gz --force",
        "predict run images/4.nii.gz -o linked/4.nii.gz --force",
        "lungs images/4.nii.gz -o images/4.nii.gz --force",
        "quantify regions.csv -o . --force",
        "evaluate run cases.csv -o . --force",
        "train index.csv --init run --steps 1 -o run --force",
        "train index.csv --recipe recipe.toml -o . --force",
        "compare study.toml -o . --force",
        "augment images/0.nii.gz -a flip -o index.csv --force",
    ];
    insta::assert_snapshot!(refusals(&scratch, lines));
}

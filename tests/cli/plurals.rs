//! A count of one is followed by a singular noun, in the terminal and in reports.

use crate::scratch::Scratch;

const NOUNS: [&str; 9] =
    ["images", "patients", "problems", "scans", "steps", "seeds", "patches", "channels", "poolings"];

#[test]
fn one_of_anything_is_in_the_singular() {
    let scratch = Scratch::with_cohort();
    scratch.write_text("one.csv", "image\nimages/0.nii.gz\nabsent.nii\n");
    scratch.write_text("faulty.csv", &scratch.text("index.csv").replace("images/0", "absent"));
    let small = "--steps 1 --set width=1 --set depth=1 --set batch=1";
    let lines = [
        ("inspect faulty.csv".into(), ["1 image of 1 patient\n", "1 problem to"]),
        ("lungs one.csv -o lungs".into(), ["1 mask in", "1 scan failed"]),
        (format!("train index.csv {small} -o run"), ["1 step in", "1 patch of"]),
        (
            format!("compare index.csv -a flip --seeds 1 --sizes 1 {small} -o study"),
            ["1 patient,", "1 training patient,"],
        ),
    ];
    for (line, phrases) in lines {
        let output = scratch.run(&line);
        let page = line.split_once(" -o ").map(|(_, folder)| scratch.path(folder).join("report.html"));
        let page = page.and_then(|page| std::fs::read(page).ok()).unwrap_or_default();
        let text = String::from_utf8([output.stdout, output.stderr, page].concat()).unwrap();
        assert_eq!(phrases.iter().find(|phrase| !text.contains(*phrase)), None, "{line}");
        let words: Vec<_> = text.split([' ', '\n', '(', ',', '.', ';', '<', '>']).collect();
        assert_eq!(words.windows(2).find(|pair| pair[0] == "1" && NOUNS.contains(&pair[1])), None, "{line}");
    }
}

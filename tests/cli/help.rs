//! The help pages, the list of augmentations and shell completion.

use crate::scratch::Scratch;

#[test]
fn help_is_as_reviewed() {
    let scratch = Scratch::new();
    let page = |line: &str| format!("$ lungaug {line}\n{}", String::from_utf8(scratch.run(line).stdout).unwrap());
    let overview = page("--help");
    // A line with a deeper indent continues the description above it.
    let commands = overview
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .lines()
        .filter(|line| !line.starts_with("   "))
        .take_while(|line| !line.starts_with("  help"));
    let pages: Vec<_> =
        commands.map(|line| page(&format!("{} --help", line.split_whitespace().next().unwrap()))).collect();
    assert!(pages.iter().all(|page| page.contains("Example")));
    insta::assert_snapshot!([overview, pages.join("\n"), page("list dwt")].join("\n"));
}

#[test]
fn the_binary_lists_the_whole_registry() {
    let listed = Scratch::new().json("list");
    let names: Vec<_> = listed.as_array().unwrap().iter().map(|step| step["name"].as_str().unwrap()).collect();
    assert_eq!(names, lungaug::core::registry::all().unwrap().iter().map(|step| step.name).collect::<Vec<_>>());
    assert!(["dct", "dose", "flip", "perlin_mix"].iter().all(|name| names.contains(name)));
}

#[cfg(unix)]
#[test]
fn bash_completes_commands_options_and_choices() {
    let script = String::from_utf8(Scratch::new().run("completions bash").stdout).unwrap();
    for (typed, expected) in [("qua", "quantify"), ("train --max", "--max-seconds"), ("bench --model f", "fusionnet")] {
        let press_tab = format!(
            r#"{script}
            COMP_WORDS=(lungaug {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _lungaug lungaug "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"
            echo "${{COMPREPLY[@]}}""#
        );
        let offered = std::process::Command::new("bash").args(["-c", &press_tab]).output().unwrap().stdout;
        assert_eq!(String::from_utf8(offered).unwrap().trim(), expected);
    }
}

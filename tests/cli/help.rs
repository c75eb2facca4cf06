use crate::scratch::Scratch;

#[test]
fn help_is_as_reviewed() {
    let scratch = Scratch::new();
    let page = |line: &str| format!("$ lungaug {line}\n{}", String::from_utf8(scratch.run(line).stdout).unwrap());
    let overview = page("--help");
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

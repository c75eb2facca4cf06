//! Singular and plural in messages.

/// A count with its noun, which is given in the plural: the first word that ends in `s` is singular for a count of 1.
///
/// ```
/// use lungaug_core::counted;
///
/// assert_eq!([counted(0, "images"), counted(1, "fixed copies")], ["0 images", "1 fixed copy"]);
/// assert_eq!([counted(1, "ROIs a class"), counted(2, "ROIs a class")], ["1 ROI a class", "2 ROIs a class"]);
/// assert_eq!([counted(1, "patches"), counted(1, "classes")], ["1 patch", "1 class"]);
/// ```
pub fn counted(count: usize, plural: &str) -> String {
    let mut words: Vec<String> = plural.split(' ').map(String::from).collect();
    if count == 1
        && let Some(noun) = words.iter_mut().find(|word| word.ends_with('s'))
    {
        *noun = match noun.strip_suffix("ies") {
            Some(stem) => format!("{stem}y"),
            None if noun.ends_with("ches") || noun.ends_with("sses") => noun[..noun.len() - 2].to_owned(),
            None => noun[..noun.len() - 1].to_owned(),
        };
    }
    format!("{count} {}", words.join(" "))
}

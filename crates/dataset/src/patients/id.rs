//! The one rule by which patient ids are compared.

use unicode_normalization::UnicodeNormalization;

/// What people and programs write for a missing value.
const MISSING: &[&str] = &["na", "n/a", "#n/a", "nan", "null", "none", "unknown", "?", "-"];

/// A key that ignores letter case, Unicode form, leading zeros and punctuation: `P-007` and `p7` have the same one.
pub fn comparison_key(id: &str) -> String {
    let id = id.nfkc().collect::<String>().to_lowercase();
    // A spreadsheet writes the number 12 as 12.0.
    let is_number = |text: &&str| text.bytes().all(|byte| byte.is_ascii_digit());
    let id = id.trim().strip_suffix(".0").filter(is_number).unwrap_or(id.trim());

    let mut key = String::new();
    let characters: Vec<char> = id.chars().collect();
    for run in characters.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            // The brackets keep 1-11 apart from 11-1.
            key.push('[');
            key.extend(run.iter().skip_while(|&&digit| digit == '0'));
            key.push(']');
        } else {
            key.extend(run.iter().filter(|c| !c.is_whitespace() && !"-_.".contains(**c)));
        }
    }
    key
}

/// Refuses an id that would merge different patients: a missing value, or a number that a spreadsheet has rounded.
pub fn check_id(id: &str) -> Result<(), String> {
    let lower = id.to_lowercase();
    if MISSING.contains(&lower.as_str()) {
        return Err(format!("its patient is `{id}`; fill it in, or remove the row"));
    }
    if lower.contains("e+") && lower.replace(',', ".").parse::<f64>().is_ok() {
        return Err(format!(
            "a spreadsheet has rounded its patient to `{id}`; format that column as text, and fill it again"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_id_share_a_key_and_other_ids_do_not() {
        for (a, b) in [("P-007", "p7"), ("Zo\u{eb}", "ZOE\u{308}"), ("0012", "12.0"), ("a b", "A_B"), ("\u{ff11}", "1")]
        {
            assert_eq!(comparison_key(a), comparison_key(b), "{a} {b}");
        }
        for (a, b) in [("1-11", "11-1"), ("p10", "p1"), ("1.0", "10"), ("a1", "b1"), ("p0", "p")] {
            assert_ne!(comparison_key(a), comparison_key(b), "{a} {b}");
        }
    }
}

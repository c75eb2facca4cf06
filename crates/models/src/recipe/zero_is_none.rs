//! A serde adapter for optional settings. TOML has no null, so files spell `None` as 0 or "".

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub fn serialize<T: Default + Serialize, S: Serializer>(value: &Option<T>, serializer: S) -> Result<S::Ok, S::Error> {
    value.as_ref().unwrap_or(&T::default()).serialize(serializer)
}

pub fn deserialize<'de, T, D>(deserializer: D) -> Result<Option<T>, D::Error>
where
    T: Default + PartialEq + Deserialize<'de>,
    D: Deserializer<'de>,
{
    let value = T::deserialize(deserializer)?;
    Ok((value != T::default()).then_some(value))
}

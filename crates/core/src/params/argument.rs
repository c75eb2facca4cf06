//! The Rust values that a typed step's methods take for each type of parameter.

use std::ops;

use super::{Length, LengthRange, Range, Value};

/// A Rust value that can be given for a parameter of type `T`.
///
/// | `T` | takes |
/// |---|---|
/// | `f64`, `usize`, `u8`, `bool`, an enum from [`choice!`](crate::choice) | a value of that type |
/// | [`Range`] | `0.8..1.2`, or one number |
/// | [`Length`] | a number of pixels, or `Mm(2.0)` |
/// | [`LengthRange`] | a range or a number of pixels, `Mm(1.0..4.0)` or `Mm(2.0)` |
/// | `Option<T>` | a value of `T`, or `None` |
/// | `Vec<T>`, `[T; 2]` | an array. A list also takes a `Vec`, and a list of lengths or of ranges takes one |
/// | a group's pipelines | an array or a `Vec` of [`PipelineBuilder`](crate::PipelineBuilder) |
#[diagnostic::on_unimplemented(message = "a parameter of type `{T}` cannot be set to a `{Self}`")]
pub trait Argument<T> {
    /// The value as it is written in a pipeline.
    fn into_text(self) -> String;
}

/// A length or a range of lengths in millimetres: `Mm(2.0)` or `Mm(1.0..4.0)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mm<T>(pub T);

/// Implements [`Argument`] for a Rust type, for each of the parameter types listed.
macro_rules! argument {
    ($rust_type:ty => $($parameter_type:ty),+; |$value:ident| $text:expr) => {$(
        impl Argument<$parameter_type> for $rust_type {
            fn into_text(self) -> String {
                let $value = self;
                $text
            }
        }
    )+};
}

argument!(bool => bool; |flag| flag.to_string());
argument!(u8 => u8; |number| number.to_string());
argument!(usize => usize, Length, Vec<Length>; |number| number.to_string());
// An integer literal is an `i32` where several types would do.
argument!(i32 => Range, Vec<Range>, Length, LengthRange, Vec<Length>; |number| number.to_string());
argument!(f64 => f64, Range, Vec<Range>, Length, LengthRange, Vec<Length>; |number| number.to_string());
argument!(ops::Range<f64> => Range, Vec<Range>, LengthRange, Option<Range>; |range| format!("{}..{}", range.start, range.end));
argument!(
    ops::RangeInclusive<f64> => Range, Vec<Range>, LengthRange, Option<Range>;
    |range| format!("{}..{}", range.start(), range.end())
);
argument!(Range => Range, Vec<Range>, LengthRange; |range| format!("{}..{}", range.low, range.high));
argument!(Length => Length, LengthRange, Vec<Length>; |length| Value::Number(length.value, length.unit).to_string());
argument!(LengthRange => LengthRange; |lengths| Value::Range(lengths.range, lengths.unit).to_string());
argument!(Mm<f64> => Length, LengthRange, Vec<Length>; |length| format!("{}mm", length.0));
argument!(Mm<ops::Range<f64>> => LengthRange; |lengths| format!("{}..{}mm", lengths.0.start, lengths.0.end));

impl<T: Argument<T>> Argument<Option<T>> for T {
    fn into_text(self) -> String {
        Argument::<T>::into_text(self)
    }
}

impl<T: Argument<T>> Argument<Option<T>> for Option<T> {
    fn into_text(self) -> String {
        self.map_or_else(|| "none".to_owned(), Argument::<T>::into_text)
    }
}

impl<T, Item: Argument<T>> Argument<Vec<T>> for Vec<Item> {
    fn into_text(self) -> String {
        list_text(self)
    }
}

impl<T, Item: Argument<T>, const N: usize> Argument<Vec<T>> for [Item; N] {
    fn into_text(self) -> String {
        list_text(self)
    }
}

impl<T, Item: Argument<T>> Argument<[T; 2]> for [Item; 2] {
    fn into_text(self) -> String {
        list_text(self)
    }
}

fn list_text<T>(items: impl IntoIterator<Item: Argument<T>>) -> String {
    let items: Vec<String> = items.into_iter().map(Argument::into_text).collect();
    format!("[{}]", items.join(", "))
}

//! The macros that declare an augmentation and the enums of its parameters.

/// Declares an augmentation and registers it.
///
/// Parsing, bounds checks, help, the typed builder, the Python class and the catalogue all derive from this one
/// definition. The doc comments are the help. Make their first line a noun phrase that says what the transform is,
/// since [`Pipeline::describe`](crate::Pipeline::describe) puts it in a sentence.
///
/// `kind` names the trait to implement: [`Intensity`](crate::Intensity), [`Warp`](crate::Warp), [`Mix`](crate::Mix) or
/// [`Group`](crate::Group). After it may come the builder methods of [`Descriptor`](crate::registry::Descriptor), and
/// after a parameter's default those of [`Param`](crate::params::Param).
///
/// ```
/// use lungaug_core::params::Range;
/// use lungaug_core::prelude::*;
/// use lungaug_core::{Draws, Intensity, Result, augmentation};
///
/// augmentation! {
///     /// A random intensity offset.
///     #[augmentation(name = "offset", kind = Intensity)]
///     pub struct Offset {
///         /// The number that is added to every voxel, drawn uniformly.
///         #[param(default = "-10..10", min = -1000.0, max = 1000.0, unit = "HU")]
///         by: Range,
///     }
/// }
///
/// impl Intensity for Offset {
///     type Draw = f32;
///
///     fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<f32> {
///         Ok(draws.within(self.by) as f32)
///     }
///
///     fn apply(&self, by: &f32, sample: &mut Sample) -> Result<()> {
///         for value in sample.image_mut() {
///             *value += by;
///         }
///         Ok(())
///     }
/// }
///
/// assert_eq!("offset(p=0.5)".parse::<Pipeline>()?.to_string(), "offset(by=-10..10, p=0.5)");
/// assert_eq!(Offset::new().by(0.0..5.0).build()?.describe(), "a random intensity offset (by 0 to 5 HU)");
/// # Ok::<(), lungaug_core::Error>(())
/// ```
#[macro_export]
macro_rules! augmentation {
    (
        $(#[doc = $doc:literal])+
        #[augmentation(name = $name:literal, kind = $kind:ident $(, $option:ident = $setting:expr)* $(,)?)]
        $visibility:vis struct $type:ident {
            $(
                $(#[doc = $help:literal])+
                #[param(default = $default:literal $(, $key:ident = $value:expr)* $(,)?)]
                $field:ident: $field_type:ty,
            )*
        }
    ) => {
        $(#[doc = $doc])+
        #[doc = concat!("\n In a pipeline it is `", $name, "`. Its builder, from `new()`, has these methods:\n")]
        $(#[doc = concat!(" - `", stringify!($field), "`, by default `", $default, "`:", $($help),+)])*
        #[doc = " - `p`, by default `1`: The probability that the step runs."]
        $visibility struct $type {
            $($(#[doc = $help])+ $field: $field_type,)*
        }

        // The builder is a type of its own, in a scope of its own, so that it takes no name from the caller.
        #[allow(dead_code, missing_docs, private_bounds, clippy::wrong_self_convention, clippy::should_implement_trait)]
        const _: () = {
            #[derive(Clone, Debug)]
            #[must_use]
            pub struct TypedStepBuilder($crate::__private::StepText);

            impl TypedStepBuilder {$(
                $(#[doc = $help])+
                pub fn $field(mut self, value: impl $crate::params::Argument<$field_type>) -> Self {
                    self.0.set::<$field_type>(stringify!($field), value);
                    self
                }
            )*}

            impl $crate::TypedStep for $type {
                type Builder = TypedStepBuilder;

                fn new() -> TypedStepBuilder {
                    TypedStepBuilder($crate::__private::StepText::new($name))
                }
            }

            impl $crate::StepBuilder for TypedStepBuilder {
                fn text_mut(&mut self) -> &mut $crate::__private::StepText {
                    &mut self.0
                }
            }

            impl ::core::convert::From<TypedStepBuilder> for $crate::PipelineBuilder {
                fn from(step: TypedStepBuilder) -> Self {
                    step.0.into()
                }
            }

            impl<Next: ::core::convert::Into<$crate::PipelineBuilder>> ::core::ops::Add<Next> for TypedStepBuilder {
                type Output = $crate::PipelineBuilder;

                fn add(self, next: Next) -> $crate::PipelineBuilder {
                    $crate::PipelineBuilder::from(self) + next
                }
            }
        };

        $crate::__private::inventory::submit! {
            $crate::registry::Descriptor::new(
                $name,
                $crate::registry::Kind::$kind,
                concat!($($doc, "\n"),+),
                const { &[$(
                    $crate::params::Param::new::<$field_type>(stringify!($field), $default, concat!($($help),+))
                        $(.$key($value))*
                ),*] },
                |_arguments| {
                    let step = $type { $($field: _arguments.parse(stringify!($field))?,)* };
                    Ok($crate::__private::Action::$kind(Box::new(step)))
                },
            )$(.$option($setting))*
        }
    };
}

/// Declares an enum whose variants are words in a pipeline, for use as a parameter's type.
///
/// ```
/// lungaug_core::choice! {
///     /// Where a crop is taken.
///     pub enum Place {
///         /// Anywhere.
///         Random = "random",
///         /// In the middle.
///         Centre = "centre",
///     }
/// }
/// assert_eq!(Place::Centre.word(), "centre");
/// ```
#[macro_export]
macro_rules! choice {
    (
        $(#[$meta:meta])*
        $visibility:vis enum $type:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+ }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $type { $($(#[$variant_meta])* $variant,)+ }

        impl $type {
            /// The word that stands for this choice.
            #[allow(dead_code)]
            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl $crate::params::Argument<$type> for $type {
            fn into_text(self) -> ::std::string::String {
                self.word().into()
            }
        }

        impl $crate::params::Parameter for $type {
            const TYPE: $crate::params::ParamType = $crate::params::ParamType::Choice(&[$($word),+]);

            fn from_value(value: &$crate::params::Value) -> Option<Self> {
                match value.word()? {
                    $($word => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    };
}

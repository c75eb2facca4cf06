/// Declares an augmentation and registers it.
///
/// This is the one definition that parsing, validation, help, the Python class and the catalogue derive from. The doc
/// comments are the help. `kind` names the trait to implement: [`Intensity`](crate::Intensity), [`Warp`](crate::Warp),
/// [`Mix`](crate::Mix) or [`Group`](crate::Group). After it may come the builder methods of
/// [`Descriptor`](crate::registry::Descriptor), and after a parameter's default those of [`Param`](crate::params::Param).
///
/// ```
/// use lungaug_core::params::Range;
/// use lungaug_core::{Draws, Intensity, Pipeline, Result, Sample, augmentation};
///
/// augmentation! {
///     /// Adds one random number to every voxel.
///     #[augmentation(name = "offset", kind = Intensity)]
///     pub struct Offset {
///         /// The number to add.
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
///         sample.image_mut().iter_mut().for_each(|value| *value += by);
///         Ok(())
///     }
/// }
///
/// assert_eq!("offset(p=0.5)".parse::<Pipeline>()?.to_string(), "offset(by=-10..10, p=0.5)");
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
        $visibility struct $type {
            $($(#[doc = $help])+ $field: $field_type,)*
        }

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

//! The closed, serializable lists of an interface's implementations.

/// Defines an enum with one variant per listed type, which dereferences to the interface.
macro_rules! register {
    ($(#[$meta:meta])* $name:ident: $interface:ident { $($module:ident::$kind:ident,)* }) => {
        $(pub use $module::$kind;)*

        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($kind($kind),)*
        }

        impl std::ops::Deref for $name {
            type Target = dyn $interface;

            #[inline(always)]
            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$kind(implementation) => implementation,)*
                }
            }
        }
    };
}
pub(crate) use register;

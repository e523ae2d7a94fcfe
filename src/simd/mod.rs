//! SIMD kernels, each written once and compiled for AVX-512, AVX2, NEON and scalar code.
//!
//! Unlike general matrix products, these kernels apply the same operations to a row at any index in
//! a batch, so a row's scores are bit-identical in any batch.

mod cholesky;
mod distance;
mod dot;
pub mod histogram;
mod lookup;
mod matrix_product;
mod single_row_traversal;
mod sparse;
mod tree_traversal;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pulp::Arch;

pub use distance::{Centers, Metric, compute_distances};
pub(crate) use dot::{SimdFloat, as_vectors, as_vectors_mut, sum_column_squares, sum_squares};
pub use dot::{add_dot_products, add_scaled_rows};
pub(crate) use lookup::{has_float_permute, look_up_f32s};
pub use matrix_product::{CoefficientView, add_matrix_product};
pub use single_row_traversal::RowRouter;
pub use sparse::SparseCenters;
pub use tree_traversal::{BinEdges, Split, TILE_ROWS, add_leaf_values, find_bins, route_rows};

#[cfg(feature = "probes")]
use crate::error::{Error, Result};

static LEVELS: LazyLock<Vec<(&str, Arch)>> = LazyLock::new(|| {
    let mut levels = Vec::new();
    #[cfg(target_arch = "x86_64")]
    {
        levels.extend(pulp::x86::V4::try_new().map(|simd| ("avx512", Arch::V4(simd))));
        levels.extend(pulp::x86::V3::try_new().map(|simd| ("avx2", Arch::V3(simd))));
    }
    #[cfg(target_arch = "aarch64")]
    levels.extend(pulp::aarch64::Neon::try_new().map(|simd| ("neon", Arch::Neon(simd))));
    levels.push(("scalar", Arch::Scalar));
    levels
});
static ACTIVE_LEVEL: AtomicUsize = AtomicUsize::new(0);

/// The instruction sets that this CPU supports, fastest first. The first is the default.
pub fn available_levels() -> Vec<&'static str> {
    LEVELS.iter().map(|(name, _)| *name).collect()
}

/// Selects one of [`available_levels`] for the whole process, for tests and benchmarks.
#[cfg(feature = "probes")]
pub fn set_level(name: &str) -> Result<()> {
    let index = available_levels().iter().position(|level| *level == name).ok_or_else(|| {
        let expected = format!("one of {:?}", available_levels());
        Error::Parameter { name: "the SIMD level", expected, value: name.into() }
    })?;
    ACTIVE_LEVEL.store(index, Relaxed);
    Ok(())
}

pub(crate) fn arch() -> Arch {
    LEVELS[ACTIVE_LEVEL.load(Relaxed)].1
}

/// Defines a function whose body is compiled for every SIMD level and dispatched to the active one.
/// The body must inline every call, and every lifetime must be named `'a`.
macro_rules! kernel {
    ($(#[$meta:meta])* $vis:vis fn $name:ident[$simd:ident: $S:ident $(, $T:ident: $bound:path)?](
        $($argument:ident: $type:ty),* $(,)?
    ) $(-> $output:ty)? $body:block) => {
        $(#[$meta])*
        $vis fn $name<'a $(, $T: $bound)?>($($argument: $type),*) $(-> $output)? {
            // The arguments stay separate parameters so that the compiler knows they never alias.
            #[inline(always)]
            fn body<'a, $S: pulp::Simd $(, $T: $bound)?>(
                $simd: $S, $($argument: $type),*
            ) $(-> $output)? $body

            struct Call<'a $(, $T: $bound)?> { $($argument: $type),* }
            impl<'a $(, $T: $bound)?> pulp::WithSimd for Call<'a $(, $T)?> {
                #[allow(unused_parens)]
                type Output = ($($output)?);
                #[inline(always)]
                fn with_simd<$S: pulp::Simd>(self, simd: $S) -> Self::Output {
                    body(simd, $(self.$argument),*)
                }
            }
            $crate::simd::arch().dispatch(Call { $($argument),* })
        }
    };
}
pub(crate) use kernel;

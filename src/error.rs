//! The crate's error type.

const INFINITY_MESSAGE: &str =
    "contains infinity; replace it with a number, or with NaN for a missing value";

/// Why a fit, a prediction or the loading of a network failed.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter is out of range.
    #[error("{name} must be {expected}, got {value}")]
    Parameter {
        /// The parameter's name.
        name: &'static str,
        /// A description of the valid values.
        expected: String,
        /// The value given.
        value: String,
    },
    /// The table, targets or weights are invalid.
    #[error("{0}")]
    Data(String),
    /// The table contains an infinite value.
    #[error("column {column} {INFINITY_MESSAGE}")]
    Infinite {
        /// The zero-based column index.
        column: usize,
    },
    /// The job exceeds a documented size limit.
    #[error("too large: {what} is {size}, and the limit is {limit}; {advice}")]
    TooLarge {
        /// The quantity that is limited.
        what: &'static str,
        /// Its value for this job.
        size: usize,
        /// Its maximum value.
        limit: usize,
        /// How to reduce it.
        advice: &'static str,
    },
    /// A learning rule's weights grew without bound.
    #[error("learning diverged in epoch {epoch} with alpha={alpha} and beta={beta}; lower them")]
    Diverged {
        /// The one-based epoch number.
        epoch: usize,
        /// The amygdala's learning rate.
        alpha: f64,
        /// The orbitofrontal learning rate.
        beta: f64,
    },
    /// A matrix factorization failed.
    #[error("cannot solve for the weights: the linear system is not finite")]
    Unsolvable,
    /// Saved arrays do not describe a network.
    #[error("not a valid network: {0}")]
    InvalidNetwork(String),
    /// The process cannot allocate the memory that a step needs.
    #[error("cannot allocate {} MB for {purpose}", bytes >> 20)]
    OutOfMemory {
        /// What the memory is for.
        purpose: &'static str,
        /// The estimated size.
        bytes: usize,
    },
    /// A callback requested cancellation, or failed.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// The invalid column's index and the message, for a caller that can add the column's name.
    pub fn column(&self) -> Option<(usize, &'static str)> {
        match self {
            Self::Infinite { column } => Some((*column, INFINITY_MESSAGE)),
            _ => None,
        }
    }
}

/// The result type of this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Returns an error if `value` is outside `range` or is NaN.
pub(crate) fn check_range<T: PartialOrd + std::fmt::Display>(
    name: &'static str,
    value: T,
    range: std::ops::RangeInclusive<T>,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let expected = format!("between {} and {}", range.start(), range.end());
    Err(Error::Parameter { name, expected, value: value.to_string() })
}

/// Returns an error if `size` exceeds `limit`.
pub(crate) fn check_size(
    what: &'static str,
    size: usize,
    limit: usize,
    advice: &'static str,
) -> Result<()> {
    if size <= limit { Ok(()) } else { Err(Error::TooLarge { what, size, limit, advice }) }
}

/// Fails unless `bytes` can be allocated now. A failed allocation would abort the process.
pub(crate) fn check_memory(purpose: &'static str, bytes: usize) -> Result<()> {
    let mut buffer = Vec::<u8>::new();
    // Small steps skip the system call.
    if bytes > 1 << 20 && buffer.try_reserve_exact(bytes).is_err() {
        return Err(Error::OutOfMemory { purpose, bytes });
    }
    // An unused allocation would be optimized away.
    std::hint::black_box(buffer);
    Ok(())
}

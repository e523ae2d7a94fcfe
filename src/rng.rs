//! A random number generator that NumPy can reproduce.

use rand_pcg::Pcg64;
use rand_pcg::rand_core::Rng as _;

/// PCG64, which gives the same numbers as NumPy's generator of that name.
#[derive(Debug, Clone)]
pub struct Rng(Pcg64);

impl Rng {
    /// Each work item has its own `stream`, so results never depend on threads.
    pub fn new(seed: u64, stream: u64) -> Self {
        // PCG's streams are correlated when they start from one state.
        Self(Pcg64::new(u128::from(stream) << 64 | u128::from(seed), stream.into()))
    }

    /// Advances the state by `count` draws without generating them.
    pub fn skip(&mut self, count: u64) {
        self.0.advance(count.into());
    }

    /// Uniform in [0, 1).
    #[inline(always)]
    pub fn next_f64(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as i64 as f64 / (1u64 << 53) as f64
    }

    /// Uniform in [-1, 1).
    #[inline(always)]
    pub fn next_signed(&mut self) -> f64 {
        2.0 * self.next_f64() - 1.0
    }

    /// Uniform in `0..n`.
    #[inline(always)]
    pub fn next_index(&mut self, n: usize) -> usize {
        ((u128::from(self.0.next_u64()) * n as u128) >> 64) as usize
    }

    /// Eight uniform bytes.
    #[inline(always)]
    pub fn next_bytes(&mut self) -> [u8; 8] {
        self.0.next_u64().to_le_bytes()
    }

    /// The Fisher-Yates shuffle.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.next_index(last + 1));
        }
    }
}

/// The SplitMix64 finalizer: every output bit depends on every bit of `value`.
#[inline(always)]
pub fn hash_u64(value: u64) -> u64 {
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

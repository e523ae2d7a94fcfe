//! Vectorized lookups in small tables. Gather instructions are slower than scalar code, so these
//! use register permutes where the SIMD level has them, which compilers do not generate.

use pulp::Simd;
#[cfg(target_arch = "x86_64")]
use pulp::{cast, x86::V3, x86::V4};

/// The number of lanes of [`look_up_bytes`].
pub const BYTE_LANES: usize = 64;

/// Returns `simd` if its type is `Level`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn downcast_level<Level: Simd>(simd: impl Simd) -> Option<Level> {
    (&simd as &dyn std::any::Any).downcast_ref().copied()
}

/// Whether the floating-point lookups use register permutes. If not, scalar code is faster.
#[inline(always)]
pub fn has_float_permute<S: Simd>() -> bool {
    S::F32_LANES == 16
}

/// Whether [`look_up_bytes`] uses register permutes.
#[inline(always)]
pub fn has_byte_permute<S: Simd>() -> bool {
    S::F32_LANES >= 8
}

/// The entries of `table` at `indices`, which must be in bounds.
#[inline(always)]
pub fn look_up_bytes(
    _simd: impl Simd,
    table: &[[u8; 16]],
    indices: [u8; BYTE_LANES],
) -> [u8; BYTE_LANES] {
    #[cfg(target_arch = "x86_64")]
    if let Some(V4 { avx512f: f, avx512bw: bw, .. }) = downcast_level(_simd) {
        let (mut offsets, mut result) = (cast(indices), f._mm512_setzero_si512());
        for chunk in table {
            // A shuffle returns zero if an index's top bit is set, which this sum does above 15.
            let control = bw._mm512_adds_epu8(offsets, f._mm512_set1_epi8(0x70));
            let entries = bw._mm512_shuffle_epi8(f._mm512_broadcast_i32x4(cast(*chunk)), control);
            result = f._mm512_or_si512(result, entries);
            offsets = bw._mm512_sub_epi8(offsets, f._mm512_set1_epi8(16));
        }
        return cast(result);
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(V3 { avx, avx2, .. }) = downcast_level(_simd) {
        let mut offsets: [_; 2] = cast(indices);
        let mut result = [avx._mm256_setzero_si256(); 2];
        for chunk in table {
            let chunk = avx2._mm256_broadcastsi128_si256(cast(*chunk));
            for half in 0..2 {
                let control = avx2._mm256_adds_epu8(offsets[half], avx._mm256_set1_epi8(0x70));
                let entries = avx2._mm256_shuffle_epi8(chunk, control);
                result[half] = avx2._mm256_or_si256(result[half], entries);
                offsets[half] = avx2._mm256_sub_epi8(offsets[half], avx._mm256_set1_epi8(16));
            }
        }
        return cast(result);
    }
    indices.map(|index| table.as_flattened()[usize::from(index)])
}

/// The entries of `table` at `indices`, which must be in bounds.
#[inline(always)]
pub fn look_up_f32s(_simd: impl Simd, table: &[[f32; 32]], indices: [u8; 16]) -> [f32; 16] {
    #[cfg(target_arch = "x86_64")]
    if let Some(V4 { avx512f: f, .. }) = downcast_level(_simd) {
        let (indices, mut result) = (f._mm512_cvtepu8_epi32(cast(indices)), f._mm512_setzero_ps());
        for (index, chunk) in table.iter().enumerate() {
            let [low, high] = cast(*chunk);
            let mask = f._mm512_cmpge_epi32_mask(indices, f._mm512_set1_epi32(32 * index as i32));
            let entries = f._mm512_permutex2var_ps(low, indices, high);
            result = f._mm512_mask_mov_ps(result, mask, entries);
        }
        return cast(result);
    }
    indices.map(|index| table.as_flattened()[usize::from(index)])
}

/// Binary search of `heap` for each of `values`: `depth` steps from node 1, to node `2n + 1` if
/// node `n` is less than the value, else to `2n`. Returns the low byte of each final node index.
#[inline(always)]
pub fn search_heap(
    _simd: impl Simd,
    heap: &[[f64; 16]],
    depth: u32,
    values: &[f64; 32],
) -> [u8; 32] {
    #[cfg(target_arch = "x86_64")]
    if let Some(V4 { avx512f: f, .. }) = downcast_level(_simd) {
        use std::arch::x86_64::_CMP_LT_OQ;
        let (values, one): ([_; 4], _) = (cast(*values), f._mm512_set1_epi64(1));
        let mut nodes = [one; 4];
        for step in 0..depth {
            let (first, mut result) = ((1 << step) / 16, [f._mm512_setzero_pd(); 4]);
            for (index, chunk) in (first..).zip(&heap[first..(2 * first).max(1)]) {
                let ([low, high], start) = (cast(*chunk), f._mm512_set1_epi64(16 * index as i64));
                for i in 0..4 {
                    let mask = f._mm512_cmpge_epi64_mask(nodes[i], start);
                    let entries = f._mm512_permutex2var_pd(low, nodes[i], high);
                    result[i] = f._mm512_mask_mov_pd(result[i], mask, entries);
                }
            }
            for i in 0..4 {
                let is_less = f._mm512_cmp_pd_mask::<_CMP_LT_OQ>(result[i], values[i]);
                let left = f._mm512_add_epi64(nodes[i], nodes[i]);
                nodes[i] = f._mm512_mask_add_epi64(left, is_less, left, one);
            }
        }
        let mut bytes = [0; 4];
        for i in 0..4 {
            bytes[i] = cast::<_, [u64; 2]>(f._mm512_cvtepi64_epi8(nodes[i]))[0];
        }
        return cast(bytes);
    }
    let (heap, mut bytes) = (heap.as_flattened(), [0; 32]);
    for (values, bytes) in values.as_chunks::<8>().0.iter().zip(bytes.as_chunks_mut::<8>().0) {
        let mut nodes = [1; 8];
        for _ in 0..depth {
            for i in 0..8 {
                nodes[i] = 2 * nodes[i] + usize::from(heap[nodes[i]] < values[i]);
            }
        }
        *bytes = nodes.map(|node| node as u8);
    }
    bytes
}

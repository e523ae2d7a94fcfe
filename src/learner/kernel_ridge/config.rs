//! The hyperparameters and budgets of kernel ridge.

use super::kernel::Kernel;

#[derive(Debug, Clone, Copy)]
pub struct SubsampleFitSize {
    pub n_rows: usize,
    pub n_centers: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct CenterGrowthConfig {
    pub initial_centers: usize,
    pub max_centers: usize,
    /// Whether to reach `max_centers` even if the loss stops improving.
    pub is_fixed: bool,
    /// The fraction of the loss that a batch of centers must remove for growth to continue.
    pub min_relative_improvement: f64,
}

/// The hyperparameters that leave-one-out validation selects.
#[derive(Debug, Clone)]
pub struct KernelConfig {
    pub kernel: Kernel,
    pub ridge: f32,
}

#[derive(Debug, Clone, Copy)]
pub struct KernelRidgePlan {
    /// The size and number of the pilot fits that estimate input relevance.
    pub pilot: SubsampleFitSize,
    pub n_pilots: usize,
    /// The size of each fit in the kernel search.
    pub search: SubsampleFitSize,
    pub center_growth: CenterGrowthConfig,
    pub uses_both_shapes: bool,
}

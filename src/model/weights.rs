//! The readout's weights, in the papers' form.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, s};

/// The weights of Eq. 5 and 6, classes x (inputs, then predictor outputs).
#[derive(Debug, Clone, PartialEq)]
pub struct Weights {
    /// `v`; the last column is A_th's.
    pub amygdala: Array2<f64>,
    /// `b_a`.
    pub amygdala_bias: Array1<f64>,
    /// `w`.
    pub orbitofrontal: Array2<f64>,
    /// `b_o`.
    pub orbitofrontal_bias: Array1<f64>,
}

impl Weights {
    pub(crate) fn zeros(n_classes: usize, readout_width: usize) -> Self {
        Self {
            amygdala: Array2::zeros((n_classes, readout_width + 1)),
            amygdala_bias: Array1::zeros(n_classes),
            orbitofrontal: Array2::zeros((n_classes, readout_width)),
            orbitofrontal_bias: Array1::zeros(n_classes),
        }
    }

    /// Splits `net`, the weights of `[stimuli, A_th, 1]`. `amygdala` gets the positive part and the
    /// A_th column, and `orbitofrontal` gets the negated negative part.
    pub(crate) fn from_net_weights(net: ArrayView2<f64>) -> Self {
        let readout_width = net.ncols() - 2;
        let mut amygdala = net.slice(s![.., ..=readout_width]).to_owned();
        amygdala.slice_mut(s![.., ..readout_width]).mapv_inplace(|weight| weight.max(0.0));
        let bias = net.column(readout_width + 1);
        Self {
            amygdala,
            amygdala_bias: bias.mapv(|bias| bias.max(0.0)),
            orbitofrontal: net.slice(s![.., ..readout_width]).mapv(|weight| (-weight).max(0.0)),
            orbitofrontal_bias: bias.mapv(|bias| (-bias).max(0.0)),
        }
    }

    /// Sets one class's `(v, b_a)` and `(w, b_o)`.
    pub(crate) fn set_class(
        &mut self,
        class: usize,
        (v, b_a): (&[f64], f64),
        (w, b_o): (&[f64], f64),
    ) {
        self.amygdala.row_mut(class).assign(&ArrayView1::from(v));
        self.orbitofrontal.row_mut(class).assign(&ArrayView1::from(w));
        (self.amygdala_bias[class], self.orbitofrontal_bias[class]) = (b_a, b_o);
    }

    /// `v - w` (Eq. 7) for one class and one readout input.
    pub(crate) fn net_weight(&self, class: usize, column: usize) -> f64 {
        self.amygdala[[class, column]] - self.orbitofrontal[[class, column]]
    }
}

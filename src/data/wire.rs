//! The encoding of passes and their statistics. Both ends run one release, so it is not stable.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Serializes a float vector as raw bytes, which is much faster than element by element.
pub mod floats {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(values: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytemuck::cast_slice(values))
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
        <&[u8]>::deserialize(deserializer).map(bytemuck::pod_collect_to_vec)
    }
}

pub fn wrap_error(cause: impl std::fmt::Display) -> Error {
    Error::Data(format!("invalid pass message ({cause}); workers must run one belrs version"))
}

pub fn encode(name: &str, body: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(&(name, env!("CARGO_PKG_VERSION"), body)).expect("plain data is serializable")
}

pub fn decode<T: DeserializeOwned>(expected: &str, message: &[u8]) -> Result<T> {
    let (header, body) = postcard::take_from_bytes::<(&str, &str)>(message).map_err(wrap_error)?;
    if header != (expected, env!("CARGO_PKG_VERSION")) {
        return Err(wrap_error(format!("header is {header:?}, expected {expected:?}")));
    }
    postcard::from_bytes(body).map_err(wrap_error)
}

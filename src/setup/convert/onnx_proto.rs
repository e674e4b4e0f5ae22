//! The subset of `onnx.proto` that the converter writes. Messages, fields and tags are named and numbered as there.

use bytemuck::Pod;
use prost::Message;

/// `TensorProto.DataLocation.EXTERNAL`
pub const DATA_LOCATION_EXTERNAL: i32 = 1;
const ATTRIBUTE_TYPE_FLOAT: i32 = 1;
const ATTRIBUTE_TYPE_INT: i32 = 2;

pub trait TensorElement: Pod {
    /// The value of `TensorProto.DataType`.
    const DATA_TYPE: i32;
}

macro_rules! impl_tensor_element {
    ($($type:ty = $data_type:literal),*) => { $(impl TensorElement for $type { const DATA_TYPE: i32 = $data_type; })* };
}
impl_tensor_element!(f32 = 1, u8 = 2, i8 = 3, i32 = 6, i64 = 7, half::f16 = 10);

#[derive(Clone, Copy)]
pub enum Attribute {
    Int(usize),
    Float(f32),
}

#[derive(Message)]
pub struct ModelProto {
    #[prost(int64, tag = 1)]
    pub ir_version: i64,
    #[prost(message, tag = 7)]
    pub graph: Option<GraphProto>,
    #[prost(message, repeated, tag = 8)]
    pub opset_import: Vec<OperatorSetIdProto>,
}

#[derive(Message)]
pub struct OperatorSetIdProto {
    #[prost(string, tag = 1)]
    pub domain: String,
    #[prost(int64, tag = 2)]
    pub version: i64,
}

#[derive(Message)]
pub struct GraphProto {
    #[prost(message, repeated, tag = 1)]
    pub node: Vec<NodeProto>,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(message, repeated, tag = 5)]
    pub initializer: Vec<TensorProto>,
    #[prost(message, repeated, tag = 11)]
    pub input: Vec<ValueInfoProto>,
    #[prost(message, repeated, tag = 12)]
    pub output: Vec<ValueInfoProto>,
}

#[derive(Message)]
pub struct NodeProto {
    #[prost(string, repeated, tag = 1)]
    pub input: Vec<String>,
    #[prost(string, repeated, tag = 2)]
    pub output: Vec<String>,
    #[prost(string, tag = 4)]
    pub op_type: String,
    #[prost(message, repeated, tag = 5)]
    pub attribute: Vec<AttributeProto>,
    #[prost(string, tag = 7)]
    pub domain: String,
}

#[derive(Message)]
pub struct AttributeProto {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(float, optional, tag = 2)]
    pub f: Option<f32>,
    #[prost(int64, optional, tag = 3)]
    pub i: Option<i64>,
    #[prost(int32, tag = 20)]
    pub r#type: i32,
}

impl AttributeProto {
    pub fn new(name: &str, value: Attribute) -> Self {
        let attribute = Self { name: name.to_owned(), ..Self::default() };
        match value {
            Attribute::Float(value) => Self { f: Some(value), r#type: ATTRIBUTE_TYPE_FLOAT, ..attribute },
            Attribute::Int(value) => Self { i: Some(value as i64), r#type: ATTRIBUTE_TYPE_INT, ..attribute },
        }
    }
}

#[derive(Message)]
pub struct TensorProto {
    #[prost(int64, repeated, tag = 1)]
    pub dims: Vec<i64>,
    #[prost(int32, tag = 2)]
    pub data_type: i32,
    #[prost(string, tag = 8)]
    pub name: String,
    #[prost(bytes, tag = 9)]
    pub raw_data: Vec<u8>,
    #[prost(message, repeated, tag = 13)]
    pub external_data: Vec<StringStringEntryProto>,
    #[prost(int32, tag = 14)]
    pub data_location: i32,
}

impl TensorProto {
    pub fn new<T: TensorElement>(name: &str, shape: &[usize]) -> Self {
        let dims = shape.iter().map(|&size| size as i64).collect();
        Self { dims, data_type: T::DATA_TYPE, name: name.to_owned(), ..Self::default() }
    }
}

#[derive(Message)]
pub struct StringStringEntryProto {
    #[prost(string, tag = 1)]
    pub key: String,
    #[prost(string, tag = 2)]
    pub value: String,
}

#[derive(Message)]
pub struct ValueInfoProto {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, tag = 2)]
    pub r#type: Option<TypeProto>,
}

impl ValueInfoProto {
    pub fn new<T: TensorElement>(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            r#type: Some(TypeProto { tensor_type: Some(TensorTypeProto { elem_type: T::DATA_TYPE }) }),
        }
    }
}

#[derive(Message)]
pub struct TypeProto {
    #[prost(message, tag = 1)]
    pub tensor_type: Option<TensorTypeProto>,
}

#[derive(Message)]
pub struct TensorTypeProto {
    #[prost(int32, tag = 1)]
    pub elem_type: i32,
}

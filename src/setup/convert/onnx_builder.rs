//! Writes an ONNX model, with its weights in an external file.

use std::fs::{self, File};
use std::io::{BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use prost::Message;

use super::onnx_proto::{
    Attribute, AttributeProto, DATA_LOCATION_EXTERNAL, GraphProto, ModelProto, NodeProto, OperatorSetIdProto,
    StringStringEntryProto, TensorElement, TensorProto, ValueInfoProto,
};

pub const ONNX_DOMAIN: &str = "";
pub const MICROSOFT_DOMAIN: &str = "com.microsoft";
/// Each weight tensor starts on a page boundary, so that ONNX Runtime can memory-map it.
const WEIGHTS_ALIGNMENT: u64 = 4096;

/// `(domain, op_type)`
type Operator<'a> = (&'a str, &'a str);

/// Weights are written as they are added, so the conversion holds one matrix in memory at a time.
pub struct GraphBuilder {
    model_path: PathBuf,
    graph: GraphProto,
    weights_file: BufWriter<File>,
}

impl GraphBuilder {
    pub fn create(model_path: &Path) -> Result<Self> {
        Ok(Self {
            model_path: model_path.to_owned(),
            graph: GraphProto { name: "backbone".to_owned(), ..GraphProto::default() },
            weights_file: BufWriter::new(File::create(model_path.with_file_name(get_weights_file_name(model_path)))?),
        })
    }

    pub fn add_input<T: TensorElement>(&mut self, name: &str) {
        self.graph.input.push(ValueInfoProto::new::<T>(name));
    }

    pub fn add_output<T: TensorElement>(&mut self, name: &str) {
        self.graph.output.push(ValueInfoProto::new::<T>(name));
    }

    pub fn add_input_and_output<T: TensorElement>(&mut self, input_name: &str, output_name: &str) {
        self.add_input::<T>(input_name);
        self.add_output::<T>(output_name);
    }

    /// Adds a tensor to the external weights file, and returns its name.
    pub fn add_weights<T: TensorElement>(&mut self, shape: &[usize], values: &[T]) -> Result<String> {
        let file_length = self.weights_file.stream_position()?;
        let offset = file_length.next_multiple_of(WEIGHTS_ALIGNMENT);
        self.weights_file.write_all(&vec![0; (offset - file_length) as usize])?;
        self.weights_file.write_all(bytemuck::cast_slice(values))?;
        let external_data = [
            ("location", get_weights_file_name(&self.model_path)),
            ("offset", offset.to_string()),
            ("length", size_of_val(values).to_string()),
        ];
        let name = format!("weights_{}", self.graph.initializer.len());
        self.graph.initializer.push(TensorProto {
            external_data: external_data
                .map(|(key, value)| StringStringEntryProto { key: key.to_owned(), value })
                .into(),
            data_location: DATA_LOCATION_EXTERNAL,
            ..TensorProto::new::<T>(&name, shape)
        });
        Ok(name)
    }

    /// Adds a small tensor to the model file, where shape inference can read it, and returns its name. Equal tensors
    /// are stored once.
    pub fn add_constant<T: TensorElement>(&mut self, shape: &[usize], values: &[T]) -> String {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let name = format!("shared_{}_{shape:?}_{:x}", T::DATA_TYPE, xxhash_rust::xxh3::xxh3_64(bytes));
        if !self.graph.initializer.iter().any(|tensor| tensor.name == name) {
            self.graph
                .initializer
                .push(TensorProto { raw_data: bytes.to_vec(), ..TensorProto::new::<T>(&name, shape) });
        }
        name
    }

    /// Returns a unique name for an output of the next node.
    pub fn make_value_name(&self, prefix: &str) -> String {
        format!("{prefix}_{}", self.graph.node.len())
    }

    /// Adds a node with a single output, and returns the name of that output.
    pub fn add_op(&mut self, operator: Operator, inputs: &[&str], attributes: &[(&str, Attribute)]) -> String {
        let (_, op_type) = operator;
        let output = self.make_value_name(op_type);
        self.add_node(operator, inputs, &[&output], attributes);
        output
    }

    /// An empty name omits an optional input or output.
    pub fn add_node(
        &mut self,
        (domain, op_type): Operator,
        inputs: &[&str],
        outputs: &[&str],
        attributes: &[(&str, Attribute)],
    ) {
        let to_strings = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
        self.graph.node.push(NodeProto {
            input: to_strings(inputs),
            output: to_strings(outputs),
            op_type: op_type.to_owned(),
            attribute: attributes.iter().map(|&(name, value)| AttributeProto::new(name, value)).collect(),
            domain: domain.to_owned(),
        });
    }

    pub fn finish(mut self) -> Result<()> {
        self.weights_file.flush()?;
        let opsets = [(ONNX_DOMAIN, 21), (MICROSOFT_DOMAIN, 1)]
            .map(|(domain, version)| OperatorSetIdProto { domain: domain.to_owned(), version });
        let model = ModelProto { ir_version: 10, graph: Some(self.graph), opset_import: opsets.into() };
        Ok(fs::write(self.model_path, model.encode_to_vec())?)
    }
}

/// Returns the name of the external weights file, which is in the directory of `model_path`.
pub fn get_weights_file_name(model_path: &Path) -> String {
    format!("{}.weights", model_path.file_stem().unwrap_or_default().display())
}

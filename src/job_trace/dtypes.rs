//! The names that traces give to element types.

use crate::model::Dtype;

#[derive(Clone, Copy)]
pub struct ElementType {
    /// What a plan measures it as.
    pub dtype: Dtype,
    pub bytes: u64,
    /// Whether plans lack the type, so that `dtype` only moves the same bytes.
    pub is_substitute: bool,
}

impl ElementType {
    /// Reads PyTorch's names (`Long`), those of C++ (`long int`) and HCCL's (`INT64`).
    pub fn read(name: &str) -> Option<Self> {
        let name =
            name.trim_start_matches("c10::").to_lowercase().replace(['_', ' ', '<', '>'], "");
        let substitute = |dtype, bytes| Some(Self { dtype, bytes, is_substitute: true });
        let dtype = match name.as_str() {
            "bfloat16" | "bfp16" | "bf16" => Dtype::Bf16,
            "half" | "fp16" => Dtype::F16,
            "float" | "fp32" => Dtype::F32,
            "double" | "fp64" => Dtype::F64,
            "char" | "signedchar" | "int8" => Dtype::I8,
            // NCCL moves a bool as a u8.
            "byte" | "unsignedchar" | "uint8" | "bool" => Dtype::U8,
            "int" | "int32" => Dtype::I32,
            "unsignedint" | "uint32" => Dtype::U32,
            "long" | "longint" | "longlong" | "longlongint" | "int64" => Dtype::I64,
            "unsignedlong" | "longunsignedint" | "uint64" => Dtype::U64,
            "float8e4m3fn" | "float8e4m3fnuz" | "fp8e4m3" => Dtype::F8e4m3,
            "float8e5m2" | "float8e5m2fnuz" | "fp8e5m2" => Dtype::F8e5m2,
            "hif8" | "fp8e8m0" | "float8e8m0fnu" | "float4e2m1fnx2" => {
                return substitute(Dtype::U8, 1);
            }
            "short" | "shortint" | "int16" | "unsignedshort" | "shortunsignedint" | "uint16" => {
                return substitute(Dtype::F16, 2);
            }
            "complexfloat" => return substitute(Dtype::F32, 8),
            "complexdouble" => return substitute(Dtype::F64, 16),
            _ => return None,
        };
        Some(Self { dtype, bytes: dtype.bytes(), is_substitute: false })
    }
}

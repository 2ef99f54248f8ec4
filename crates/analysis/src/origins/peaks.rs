//! What GPUs can do at most, from NVIDIA's data sheets. Tensor cores' rates are without sparsity.

use warplens_record::{Device, Element};

pub struct Peaks {
    /// How the driver's name for it ends.
    name: &'static str,
    /// A part of a GPU has fewer, and other limits.
    multiprocessors: u32,
    /// In TFLOP/s, for matrix products of fp64, fp32, tf32, 16-bit floats, fp8 and int8; 0 where the
    /// GPU has no such rate.
    products: [f64; 6],
    gb_per_s: f64,
}

const fn gpu(name: &'static str, multiprocessors: u32, products: [f64; 6], gb_per_s: f64) -> Peaks {
    Peaks { name, multiprocessors, products, gb_per_s }
}

const A100: [f64; 6] = [19.5, 19.5, 156.0, 312.0, 0.0, 624.0];
const HOPPER_SXM: [f64; 6] = [67.0, 67.0, 495.0, 989.0, 1979.0, 1979.0];
const HOPPER_NVL: [f64; 6] = [60.0, 60.0, 418.0, 835.0, 1671.0, 1671.0];
const V100_SXM: [f64; 6] = [7.8, 15.7, 0.0, 125.0, 0.0, 0.0];

const GPUS: [Peaks; 17] = [
    gpu("V100-SXM2-16GB", 80, V100_SXM, 900.0),
    gpu("V100-SXM2-32GB", 80, V100_SXM, 900.0),
    gpu("Tesla T4", 40, [0.0, 8.1, 0.0, 65.0, 0.0, 130.0], 320.0),
    gpu("A100-SXM4-40GB", 108, A100, 1555.0),
    gpu("A100-PCIE-40GB", 108, A100, 1555.0),
    gpu("A100-SXM4-80GB", 108, A100, 2039.0),
    gpu("A100 80GB PCIe", 108, A100, 1935.0),
    gpu("NVIDIA A10", 72, [0.0, 31.2, 62.5, 125.0, 0.0, 250.0], 600.0),
    gpu("NVIDIA L4", 58, [0.0, 30.3, 60.0, 121.0, 242.0, 242.0], 300.0),
    gpu("NVIDIA L40S", 142, [0.0, 91.6, 183.0, 362.0, 733.0, 733.0], 864.0),
    gpu("RTX 3090", 82, [0.0, 35.6, 35.6, 71.0, 0.0, 284.0], 936.0),
    gpu("RTX 4090", 128, [0.0, 82.6, 82.6, 165.0, 330.0, 661.0], 1008.0),
    gpu("H100 80GB HBM3", 132, HOPPER_SXM, 3350.0),
    gpu("H100 PCIe", 114, [51.0, 51.0, 378.0, 756.0, 1513.0, 1513.0], 2000.0),
    gpu("H100 NVL", 132, HOPPER_NVL, 3900.0),
    gpu("NVIDIA H200", 132, HOPPER_SXM, 4800.0),
    gpu("H200 NVL", 132, HOPPER_NVL, 4800.0),
];

impl Peaks {
    pub fn of(device: &Device) -> Option<&'static Self> {
        GPUS.iter().find(|it| {
            device.name.ends_with(it.name) && device.multiprocessors == it.multiprocessors
        })
    }

    pub fn bytes_per_s(&self) -> f64 {
        self.gb_per_s * 1e9
    }

    /// With `uses_tf32`, tensor cores multiply 32-bit floats at less precision.
    pub fn flops_per_s(&self, element: Element, uses_tf32: bool) -> Option<f64> {
        let column = match element {
            Element::Fp64 | Element::Complex128 => 0,
            Element::Fp32 | Element::Complex64 => 1 + usize::from(uses_tf32),
            Element::Fp16 | Element::Bf16 => 3,
            Element::Fp8 => 4,
            Element::Int8 | Element::Uint8 => 5,
            _ => return None,
        };
        Some(self.products[column] * 1e12).filter(|&rate| rate > 0.0)
    }
}

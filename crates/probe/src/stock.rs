//! The probes that ship with warplens.

#[derive(Debug)]
pub struct StockProbe {
    pub name: &'static str,
    pub source: &'static str,
}

macro_rules! stock_probes {
    ($($name:literal),*) => {
        &[$(StockProbe { name: $name, source: include_str!(concat!("../probes/", $name, ".probe")) }),*]
    };
}

pub const STOCK: &[StockProbe] = stock_probes!["memory", "shared", "control"];

pub fn stock(name: &str) -> Option<&'static StockProbe> {
    STOCK.iter().find(|probe| probe.name.eq_ignore_ascii_case(name))
}

//! Tallies of wasted copies and allocations, and the call sites that they come from.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::Arc;

use warplens_record::CallId;

use crate::findings::text::ratio;
use crate::motion::Origin;
use crate::source::Location;

/// Copies or allocations that the program could do without. Extrapolation makes the counts fractional.
#[derive(Clone, Copy, Default)]
pub struct Waste {
    pub count: f64,
    pub bytes: f64,
    pub ns: Option<f64>,
    pub estimated: bool,
}

/// The waste at one caller.
pub struct Part {
    pub origin: Arc<Origin>,
    pub variable: Option<String>,
    pub by_openacc: bool,
    pub waste: Waste,
    /// The calls that the fix is about, each with the share of its time that stays.
    pub calls: Calls,
}

pub type Calls = Vec<(CallId, f32)>;

/// The source line of a call, or else its address.
pub type CallSite = (Option<Location>, Option<String>);

impl Waste {
    pub fn one(bytes: u64, ns: Option<u64>) -> Self {
        Self { count: 1.0, bytes: bytes as f64, ns: ns.map(|ns| ns as f64), estimated: false }
    }

    pub fn times(self, factor: f64) -> Self {
        let ns = self.ns.map(|ns| ns * factor);
        Self { count: self.count * factor, bytes: self.bytes * factor, ns, ..self }
    }

    /// Spells the count and the size, such as "12 copies, 1.5 MiB".
    pub fn spelt(&self, one: &str, many: &str) -> String {
        const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];
        let unit = ((self.bytes.max(1.0).log2() / 10.0) as usize).min(UNITS.len() - 1);
        let size = ratio(self.bytes, 1024f64.powi(unit as i32));
        let count = self.count.round();
        format!("{count} {}, {size} {}", if count == 1.0 { one } else { many }, UNITS[unit])
    }
}

impl AddAssign for Waste {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.bytes += other.bytes;
        self.ns = self.ns.into_iter().chain(other.ns).reduce(|a, b| a + b);
        self.estimated |= other.estimated;
    }
}

impl Part {
    pub fn call_site(&self) -> CallSite {
        let Origin { location, address, .. } = &*self.origin;
        (location.clone(), address.clone().filter(|_| location.is_none()))
    }
}

pub fn total(parts: &[Part]) -> Waste {
    let mut total = Waste::default();
    parts.iter().for_each(|part| total += part.waste);
    total
}

pub fn by_call_site(parts: impl IntoIterator<Item = Part>) -> impl Iterator<Item = Vec<Part>> {
    let mut sites = BTreeMap::<CallSite, Vec<Part>>::new();
    parts.into_iter().for_each(|part| sites.entry(part.call_site()).or_default().push(part));
    sites.into_values()
}

/// A line's parts make one finding. In Python all lines do, as they have one fix and no variables.
pub fn by_cause(parts: impl IntoIterator<Item = Part>) -> impl Iterator<Item = Vec<Part>> {
    let (mut in_python, others): (Vec<_>, Vec<_>) =
        parts.into_iter().partition(|it| it.origin.is_python);
    in_python.sort_by(|a, b| {
        b.waste.bytes.total_cmp(&a.waste.bytes).then(a.call_site().cmp(&b.call_site()))
    });
    by_call_site(others).chain((!in_python.is_empty()).then_some(in_python))
}

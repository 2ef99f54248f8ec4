//! Gathers a kernel's bad accesses into causes.

use itertools::Itertools;

use super::{Examined, Problem};
use crate::findings::text::ratio;
use crate::kernel::access::{Access, Operation, Space};
use crate::limits::Demand;

/// Loads and stores that waste about as much as each other, as those of one array do.
pub struct Alike<'a>(pub Vec<&'a Access>);

impl<'a> Alike<'a> {
    pub fn find(examined: &Examined<'a>, space: Space, is_bad: fn(&Access) -> bool) -> Vec<Self> {
        let accesses = examined.metrics.accesses.iter();
        let bad = accesses
            .filter(|it| it.space == space && it.operation != Operation::Atomic && is_bad(it));
        let magnitude = |it: &&Access| (it.actual / it.ideal.max(1.0)).log2().round() as i64;
        let groups = bad.sorted_by_key(magnitude).chunk_by(magnitude);
        groups.into_iter().map(|(_, group)| Self(group.collect())).collect()
    }

    pub fn sum(&self, each: impl Fn(&Access) -> f64) -> f64 {
        self.0.iter().map(|access| each(access)).sum()
    }

    /// One of "load", "store" and "access".
    pub fn operation(&self) -> &'static str {
        match self.0.iter().map(|access| access.operation).all_equal_value() {
            Ok(Operation::Load) => "load",
            Ok(_) => "store",
            Err(_) => "access",
        }
    }

    /// `ideal` is what they would ask of the GPU without their fault.
    pub fn problem(
        &self,
        examined: &Examined,
        title: String,
        unit: &str,
        advice: &str,
        ideal: Demand,
    ) -> Problem {
        let requests = self.sum(|it| it.requests);
        let [actual, least] =
            [self.sum(|it| it.actual), self.sum(|it| it.ideal)].map(|it| ratio(it, requests));
        let own = Demand::sum(self.0.iter().map(|access| Demand::of_access(access)));
        let fixed = examined.model.demand.less(&own.less(&ideal, 1.0), 1.0);
        let problem = Problem::new(
            title,
            format!("{actual} {unit} per request, {least} would do"),
            advice,
            fixed,
        );
        problem.at(self.0.iter().map(|it| (&it.location, it.actual - it.ideal)))
    }
}

//! Floats that are widened for arithmetic in double precision, only to be narrowed again.

use crate::findings::Evidence;
use crate::findings::kernels::{self, Examined, Language, Problem, Worth};
use crate::findings::rule::{Answer, Rule};
use crate::findings::text::ratio;
use crate::kernel::Tally;
use crate::kernel::access::Access;
use crate::kernel::traffic::SECTOR_BYTES;
use crate::limits::{Demand, Load};

const CONVERSIONS: [&str; 2] = ["widening_conversions", "narrowing_conversions"];
/// A sum that is kept in double precision on purpose widens many terms, and is narrowed once.
const MAX_WIDENED_PER_NARROWED: f64 = 8.0;
/// A line with this many doubles' instructions for each conversion calls a function such as `exp`,
/// which loses this share of its instructions in single precision.
const MIN_FUNCTION_DOUBLES: f64 = 4.0;
const SHORTER_IN_SINGLE: f64 = 0.6;

pub struct AccidentalDouble;

impl Rule for AccidentalDouble {
    const KIND: &str = "accidental_double";
    const TOPIC: &str = "double precision";
    const METRICS: &[&str] = &CONVERSIONS;

    fn check(evidence: &Evidence) -> Answer {
        kernels::check_each::<Self, _>(evidence, Worth::IfItGains, find)
    }
}

fn find(examined: &Examined) -> Option<Problem> {
    let [widened, narrowed] = CONVERSIONS.map(|metric| examined.total(metric));
    if widened == 0.0 || widened > MAX_WIDENED_PER_NARROWED * narrowed {
        return None;
    }
    let converts = |tally: &Tally| tally.sum(&CONVERSIONS) > 0.0;
    let lines = examined.metrics.lines.iter().filter(|(_, tally)| converts(tally));
    let saved = Demand::sum(lines.map(|(location, tally)| {
        let own = Demand::of_instructions(tally, &examined.model.machine);
        let is_function = own[Load::Fp64] >= MIN_FUNCTION_DOUBLES * own[Load::Conversions];
        let share = if is_function { SHORTER_IN_SINGLE } else { 0.0 };
        let mut saved = own.less(&own, 1.0 - share);
        (saved[Load::Fp64], saved[Load::Conversions]) = (own[Load::Fp64], own[Load::Conversions]);
        saved[Load::Fp32] -= own[Load::Fp64] * (1.0 - share);
        saved[Load::Instructions] += own[Load::Conversions] * (1.0 - share);
        // Such a function loads its coefficients, the same for all lanes. In single precision it has none.
        let is_table = |it: &&Access| {
            is_function && it.location == *location && it.lane_bytes > it.actual * SECTOR_BYTES
        };
        let tables = examined.metrics.accesses.iter().filter(is_table);
        saved.plus(&Demand::sum(tables.map(Demand::of_access)))
    }));
    let fix = match examined.language {
        Language::OpenAcc
            if examined.kernel.directive.as_ref().is_some_and(|it| it.is_fortran()) =>
        {
            "A constant such as `0.5d0`, or a `real(8)` scalar, makes the whole expression double. Give it the kind of the arrays."
        }
        Language::Numba => {
            "Python's numbers are doubles. Wrap constants and scalar arguments in `float32(…)`."
        }
        Language::Triton => "Keep the values and the scalar arguments in `tl.float32`.",
        _ => {
            "A constant such as `0.5` is a double, and makes the whole expression one. Write `0.5f`, call `expf` and \
             `sqrtf`, and keep scalars in `float`."
        }
    };
    let evidence =
        format!("{} conversions for each thread", ratio(widened + narrowed, examined.kernel.warps));
    let advice = format!("{fix} Results may differ in their last bits.");
    let problem =
        Problem::new("Double precision", evidence, advice, examined.model.demand.less(&saved, 1.0));
    let weight = |tally: &Tally| {
        if converts(tally) {
            tally.sum(&CONVERSIONS) + tally.sum(&["fp64_instructions"])
        } else {
            0.0
        }
    };
    Some(Problem { changes_results: true, ..problem }.at(examined.weighed(weight)))
}

//! Applies the rules to one function.

use rustc_hash::FxHashMap;
use warplens_ptx::analysis::{Cfg, Dominators, LineTable, loop_depths};
use warplens_ptx::{Function, Instruction, Name, Opcode, Space};

use super::segment::{Segment, segments};
use super::values::Values;
use super::{AccessPattern, Measurement, Sites, Subject};
use crate::Probe;
use crate::language::{Amount, Quantity, Rule};
use crate::layout::Slot;

/// Measurements wait for the end of their segment, so that the program's loads start early, but
/// each holds registers meanwhile.
const MAX_WAITING: usize = 6;

#[derive(Default)]
pub struct Plan {
    pub measurements: Vec<Measurement>,
    /// What to insert before which position, in order.
    pub steps: Vec<(usize, Step)>,
}

pub enum Step {
    /// Copy the operands that this measurement needs.
    Capture(usize),
    Measure(std::ops::Range<usize>),
}

pub fn plan(
    function: &Function,
    probes: &[Probe],
    spaces: &FxHashMap<Name, Space>,
    sites: &mut Sites,
) -> Plan {
    let cfg = Cfg::new(function);
    let depths = loop_depths(&cfg, &Dominators::new(&cfg));
    let lines = LineTable::new(function);
    let mut plan = Plan::default();
    for segment in segments(function, &cfg) {
        let planner = SegmentPlanner {
            function,
            spaces,
            measured: plan.measurements.len(),
            plan: &mut plan,
            sites,
            loop_depth: depths[segment.block.index()],
            values: Values::default(),
            subjects: FxHashMap::default(),
        };
        planner.run(&segment, probes, &lines);
    }
    plan
}

struct SegmentPlanner<'a> {
    function: &'a Function,
    spaces: &'a FxHashMap<Name, Space>,
    plan: &'a mut Plan,
    sites: &'a mut Sites,
    loop_depth: u32,
    values: Values,
    subjects: FxHashMap<Subject, usize>,
    /// Measurements from this one on have no step yet.
    measured: usize,
}

/// An instruction that a rule applies to.
struct Target<'a> {
    position: usize,
    instruction: &'a Instruction,
    pattern: Option<AccessPattern>,
    place: usize,
}

impl SegmentPlanner<'_> {
    fn run(mut self, segment: &Segment, probes: &[Probe], lines: &LineTable) {
        let (fusing, call_start) = (segment.fusing_range(), segment.call_sequence_start());
        for &(position, instruction) in &segment.instructions {
            let is_crowded = self.plan.measurements.len() - self.measured > MAX_WAITING;
            let is_due = is_crowded && call_start.is_none_or(|start| position < start)
                || call_start == Some(position);
            let line = self.sites.place(lines.lines_at(position).collect(), false);
            let access = instruction
                .access()
                .map(|_| self.sites.place(lines.lines_at(position).collect(), true));
            for rule in probes.iter().flat_map(|probe| &probe.rules) {
                let place = access.filter(|_| !rule.spaces.is_empty()).unwrap_or(line);
                self.apply(rule, Target { position, instruction, pattern: None, place });
            }
            if is_due && !fusing.as_ref().is_some_and(|range| range.contains(&position)) {
                self.measure_before(position);
            }
            self.values.execute(position, instruction);
            self.sites.uncounted.extend(instruction.opaque_access().map(String::from));
        }
        if let Some(&(position, last)) = segment.instructions.last() {
            let leaves = last.ends_block() || last.opcode == Opcode::Call;
            self.measure_before(position + usize::from(!leaves));
        }
    }

    fn measure_before(&mut self, position: usize) {
        let waiting = self.measured..self.plan.measurements.len();
        self.measured = waiting.end;
        self.plan.steps.extend((!waiting.is_empty()).then_some((position, Step::Measure(waiting))));
    }

    fn apply(&mut self, rule: &Rule, mut target: Target) {
        if !rule.classes.is_empty()
            && !rule.classes.iter().any(|class| class.includes(target.instruction))
        {
            return;
        }
        let pattern = |&space| {
            let space_of = |name: &str| self.spaces.get(name).copied();
            AccessPattern::of(target.instruction, space, &self.values, self.function, space_of)
                .map(Some)
        };
        let patterns = if rule.spaces.is_empty() {
            vec![None]
        } else {
            rule.spaces.iter().filter_map(pattern).collect()
        };
        for pattern in patterns {
            target.pattern = pattern;
            for count in &rule.counts {
                for (quantity, factor) in terms(&count.amount, target.instruction) {
                    self.count(&target, &count.metric, quantity, factor);
                }
            }
        }
    }

    fn count(&mut self, target: &Target, metric: &str, quantity: Quantity, factor: u64) {
        let control = || Subject::control(target.instruction, &self.values);
        let (subject, otherwise) = match (quantity, &target.pattern) {
            _ if factor == 0 => return,
            (Quantity::Executions, _) => (None, 1),
            (Quantity::ActiveLanes, _) => (Some(Subject::Warp), 0),
            (Quantity::Divergent, _) => (control(), 0),
            (Quantity::Requests, None) => (control(), 1),
            (Quantity::Requests, Some(pattern)) if pattern.always_happens() => (None, 1),
            (_, pattern) => (pattern.clone().map(Subject::Access), 0),
        };
        let usual = subject.as_ref().map_or(otherwise, |subject| subject.usual(quantity));
        let executions = self.slot(Subject::Warp, Quantity::Executions, target.position);
        self.sites.add(target.place, metric, executions, factor.wrapping_mul(usual.into()));
        if let Some(subject) = subject {
            let deviation = self.slot(subject, quantity, target.position);
            self.sites.add(target.place, metric, deviation, factor);
        }
    }

    fn slot(&mut self, subject: Subject, quantity: Quantity, position: usize) -> Slot {
        let Plan { measurements, steps } = &mut *self.plan;
        let known = self.subjects.get(&subject).copied();
        let index = known.unwrap_or_else(|| {
            steps.push((position, Step::Capture(measurements.len())));
            self.subjects.insert(subject.clone(), measurements.len());
            measurements.push(Measurement {
                subject,
                position,
                loop_depth: self.loop_depth,
                counters: Vec::new(),
            });
            measurements.len() - 1
        });
        let counters = &mut measurements[index].counters;
        counters
            .iter()
            .find(|(counted, _)| *counted == quantity)
            .map(|&(_, slot)| slot)
            .unwrap_or_else(|| {
                let slot = self.sites.new_slot();
                counters.push((quantity, slot));
                slot
            })
    }
}

/// An amount as a sum of quantities, each times a factor.
fn terms(amount: &Amount, instruction: &Instruction) -> Vec<(Quantity, u64)> {
    match amount {
        Amount::Number(value) => vec![(Quantity::Executions, *value)],
        Amount::Fact(fact) => vec![(Quantity::Executions, fact.holds(instruction).into())],
        Amount::Quantity(quantity) => vec![(*quantity, 1)],
        Amount::Sum(sides) => sides.iter().flat_map(|side| terms(side, instruction)).collect(),
        Amount::Product(sides) => {
            let [mut constant, mut other] =
                [terms(&sides[0], instruction), terms(&sides[1], instruction)];
            if constant.iter().any(|&(quantity, _)| quantity != Quantity::Executions) {
                std::mem::swap(&mut constant, &mut other);
            }
            let scale = constant.iter().fold(0u64, |sum, &(_, value)| sum.wrapping_add(value));
            other
                .into_iter()
                .map(|(quantity, factor)| (quantity, factor.wrapping_mul(scale)))
                .collect()
        }
    }
}

//! The stage of a pipeline that holds the others up.

use crate::annotations::tasks::{State, Task};
use crate::findings::rule::{Answer, Rule};
use crate::findings::text::{percent, quoted};
use crate::findings::timeline::significant;
use crate::findings::{Evidence, Finding, Subject};
use crate::trace::Trace;

/// The least busy share of the time from the stage's first item to its last.
const MIN_BUSY_SHARE: f64 = 0.7;
/// If another stage has more than this share of its load, the pipeline is as good as balanced.
const MAX_RIVAL_SHARE: f64 = 0.75;

/// How long the task would take if it never had to wait.
fn load_ns(task: &Task) -> u64 {
    task.time_ns(State::Executing) / task.threads
}

pub struct StarvedTask;

impl Rule for StarvedTask {
    const KIND: &str = "starved_task";
    const TOPIC: &str = "the balance of tasks";
    const METRICS: &[&str] = &[];

    fn check(evidence: &Evidence) -> Answer {
        if !evidence.any_process(|trace| !trace.tasks.is_empty()) {
            return Answer::NotApplicable;
        }
        let found = |trace| significant(evidence, trace, bottleneck(trace));
        Answer::new(evidence.traces.iter().flat_map(found).collect(), None)
    }
}

fn bottleneck(trace: &Trace) -> Option<Finding> {
    let tasks = &trace.tasks;
    let slow = tasks.iter().max_by_key(|task| load_ns(task))?;
    let (work, load) = (slow.work?, load_ns(slow));
    // A stage before the slow one may be done by the time that one starts, but not before it exists.
    let others = || {
        tasks.iter().filter(|task| task.name != slow.name && task.life.overlap_ns(slow.life) > 0)
    };
    let rival_ns = others().map(load_ns).max()?;
    if (load as f64) < MIN_BUSY_SHARE * work.duration_ns() as f64
        || rival_ns as f64 > MAX_RIVAL_SHARE * load as f64
    {
        return None;
    }
    let waited_ns =
        |task: &Task| task.time_ns(State::Waiting).saturating_add(task.time_ns(State::MemWait));
    let starved = others().max_by_key(|task| waited_ns(task) / task.threads)?;
    let effect = if waited_ns(starved) / starved.threads >= load / 4 {
        format!(
            "{} waits {} of its time",
            quoted(&starved.name),
            percent(waited_ns(starved), starved.thread_ns)
        )
    } else {
        "the others finish long before".into()
    };
    let queue = slow.longest_queue().filter(|&size| size > 1);
    let queue = queue.map(|size| format!(", with up to {size} items queued")).unwrap_or_default();
    let title = format!("Task {} holds up its pipeline", quoted(&slow.name));
    let advice = format!(
        "`{}` is busy {} of the time{queue}. Give it more threads than its {}, make it faster, or \
         move part of its work to another stage.",
        slow.name,
        percent(load, work.duration_ns()),
        slow.threads
    );
    let subject = Subject::Task(slow.name.clone());
    Some(Finding {
        saving_ns: Some(load - rival_ns),
        ..Finding::new::<StarvedTask>(trace.number, subject, title, effect, advice)
    })
}

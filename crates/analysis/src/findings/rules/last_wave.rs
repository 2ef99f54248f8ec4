//! Grids of a few waves, the last of which leaves most of the GPU idle.
//!
//! A *wave* is as many blocks as the GPU runs at once.

use crate::findings::Evidence;
use crate::findings::kernels::{self, Examined, Language, Problem, Worth};
use crate::findings::rule::{Answer, Rule};
use crate::limits::Load;

const MAX_LAST_SHARE: f64 = 0.5;

pub struct LastWave;

impl Rule for LastWave {
    const KIND: &str = "last_wave";
    const TOPIC: &str = "last waves";
    const METRICS: &[&str] = &["global_load_round_trips", "issued_instructions"];

    fn check(evidence: &Evidence) -> Answer {
        kernels::check_each::<Self, _>(evidence, Worth::IfItGains, find)
    }
}

fn find(examined: &Examined) -> Option<Problem> {
    let (model, machine, filling) =
        (examined.model, &examined.model.machine, examined.model.main_filling());
    model.time_ns.filter(|_| machine.is_real && filling.blocks() > machine.multiprocessors)?;
    let waves = filling.waves(machine);
    // Where all blocks are resident at once, those that double up on a multiprocessor finish last.
    let wave = machine.multiprocessors * if waves > 1.0 { filling.resident(machine) } else { 1.0 };
    let last = filling.blocks() % wave;
    if last == 0.0 || last > MAX_LAST_SHARE * wave {
        return None;
    }
    let mut fixed = model.demand;
    fixed[Load::Imbalance] = 1.0;
    fixed[Load::WavesPerWarp] *= waves.max(1.0) / waves.ceil();
    let fix = match examined.language {
        Language::OpenAcc => {
            format!("Set `num_gangs({wave})`, or make many more gangs with `collapse`.")
        }
        Language::Triton => format!(
            "Choose block sizes that give a multiple of {wave} programs, or many more of them."
        ),
        _ => format!(
            "Launch a multiple of {wave} blocks that loop over the work, or many more and smaller blocks."
        ),
    };
    let evidence = format!("{} blocks leave {last} for the last wave of {wave}", filling.blocks());
    let advice = format!("Most multiprocessors idle while the last blocks run. {fix}");
    let problem = Problem::new("Nearly empty wave", evidence, advice, fixed);
    Some(problem.at(examined.weighed(|tally| tally.sum(&["issued_instructions"]))))
}

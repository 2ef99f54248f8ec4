//! Ranks that wait for each other: who is late, why, and what a fix would really save.

use warplens_analysis::{Coverage, Finding, Summary};
use warplens_record::{HealthSample, Throttle};

use crate::cluster::{
    self, Action, BUS_BANDWIDTH, Cluster, Handicap, LATENCY_NS, MS, US, training_step,
};
use crate::rows_of;

const STEPS: u64 = 40;

fn summary(cluster: &Cluster) -> Summary {
    Summary::of_recording(cluster.record().path(), Coverage::AllRanks).unwrap()
}

fn major(summary: &Summary) -> Vec<&Finding> {
    summary.findings.iter().filter(|finding| !finding.minor).collect()
}

fn of_kind<'a>(summary: &'a Summary, kind: &str) -> Option<&'a Finding> {
    major(summary).into_iter().find(|finding| finding.kind == kind)
}

/// The share of the first job's time that the second saves, and the share that a finding predicts.
#[track_caller]
fn assert_saves(finding: &Finding, [before, after]: [&Cluster; 2]) {
    let real = 1.0 - after.wall_ns() as f64 / before.wall_ns() as f64;
    let predicted = finding.share_of_step.unwrap();
    assert!(real > 0.1 && (predicted - real).abs() < 0.05, "{predicted} predicted, {real} real");
}

fn even(_: u32, _: u64) -> Vec<Action> {
    training_step(Handicap::default())
}

fn with_straggler(late: u32, handicap: Handicap) -> impl Fn(u32, u64) -> Vec<Action> {
    move |rank, _| training_step(if rank == late { handicap } else { Handicap::default() })
}

#[test]
fn a_straggler_is_named_with_its_reason_its_line_and_what_it_costs() {
    let usual = Handicap::default();
    let cases = [
        (Handicap { load_ns: 20 * MS, ..usual }, "input", "waits for its input", Some(10)),
        (Handicap { host_ns: 12 * MS, ..usual }, "host", "held up by its host", Some(11)),
        (Handicap { slower: 40, ..usual }, "slower_gpu", "take it 40% longer", None),
    ];
    for (ranks, late) in [(2, 0), (8, 5), (20, 17)] {
        for (handicap, reason, words, line) in cases {
            let step = with_straggler(late, handicap);
            let cluster = Cluster::new(ranks, STEPS, &step);
            let summary = summary(&cluster);
            let finding = of_kind(&summary, "straggler").expect(reason);
            assert_eq!(finding.title, format!("The others wait for rank {late}"));
            assert!(finding.advice.contains(words), "{}", finding.advice);
            assert_eq!(finding.location.as_ref().map(|it| it.line), line, "{reason}");
            assert_saves(finding, [&cluster, &Cluster::new(ranks, STEPS, &even)]);
            let named: Vec<_> =
                summary.stragglers.iter().map(|it| (it.rank, it.reason.name())).collect();
            assert_eq!(named, [(late, reason)]);
            // The others' long collectives are only the symptom.
            assert!(of_kind(&summary, "exposed_communication").is_none(), "{reason}");
        }
    }
}

#[test]
fn extra_work_saves_what_sharing_it_out_would() {
    let step = with_straggler(1, Handicap { more_work: 60, ..Handicap::default() });
    let shared_out = |_, _| training_step(Handicap { more_work: 15, ..Handicap::default() });
    let cluster = Cluster::new(4, STEPS, &step);
    let summary = summary(&cluster);
    let finding = major(&summary)[0];
    assert!(
        finding.advice.contains("Rank 1 has more work: it launches 60% more"),
        "{}",
        finding.advice
    );
    assert_saves(finding, [&cluster, &Cluster::new(4, STEPS, &shared_out)]);
}

#[test]
fn a_throttled_gpu_is_told_from_a_slow_one() {
    let step = with_straggler(2, Handicap { slower: 50, ..Handicap::default() });
    let recording = Cluster::new(4, STEPS, &step).record();
    let sample = |tenth: u64| HealthSample {
        uuid: cluster::uuid(2).to_string(),
        time_ns: (1000 + 100 * tenth) * MS,
        clock_mhz: Some(1300),
        max_clock_mhz: Some(2000),
        throttled_by: Some(vec![Throttle::Heat]),
        ..HealthSample::default()
    };
    let lines: String =
        (0..20).map(|it| serde_json::to_string(&sample(it)).unwrap() + "\n").collect();
    std::fs::write(recording.path().join("warplens-health-node0.jsonl"), lines).unwrap();
    let query = "SELECT DISTINCT rank, reason FROM rank_steps WHERE straggler";
    assert_eq!(rows_of(recording.path(), query), ["2 throttled_gpu"]);
}

#[test]
fn ranks_that_take_turns_are_found_although_their_totals_are_equal() {
    let step = |rank, step: u64| {
        let host_ns = if u64::from(rank) == step % 4 { 15 * MS } else { 0 };
        training_step(Handicap { host_ns, ..Handicap::default() })
    };
    let cluster = Cluster::new(4, STEPS, &step);
    let summary = summary(&cluster);
    let finding = of_kind(&summary, "straggler").unwrap();
    assert_eq!(finding.title, "Ranks take turns at being late");
    assert_saves(finding, [&cluster, &Cluster::new(4, STEPS, &even)]);
    assert!(of_kind(&summary, "exposed_communication").is_none());
    let query = "SELECT DISTINCT (rank - step) % 4 = 0, reason, lead_ns / 100000 FROM rank_steps WHERE straggler";
    assert_eq!(rows_of(cluster.record().path(), query), ["1 host 150"]);
}

#[test]
fn of_two_ranks_one_is_not_blamed_for_being_last_a_little_more_often() {
    let step = |rank, step: u64| {
        let host_ns = if (rank == 0) == (step % 5 < 3) { 15 * MS } else { 0 };
        training_step(Handicap { host_ns, ..Handicap::default() })
    };
    let summary = summary(&Cluster::new(2, STEPS, &step));
    assert_eq!(of_kind(&summary, "straggler").unwrap().title, "Ranks take turns at being late");
}

#[test]
fn an_even_job_with_some_noise_has_no_straggler() {
    let step = |rank: u32, step: u64| {
        let noise = (u64::from(rank) * 31 + step).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 62;
        training_step(Handicap { slower: noise, host_ns: noise * 200 * US, ..Handicap::default() })
    };
    let summary = summary(&Cluster::new(16, STEPS, &step));
    assert_eq!(Vec::from_iter(major(&summary).iter().map(|it| it.kind)), [""; 0]);
    let check = summary.checks.iter().find(|check| check.kind == "straggler").unwrap();
    assert_eq!(check.skipped, None);
}

#[test]
fn a_fix_that_only_a_waiting_rank_needs_saves_nothing() {
    let input_saving = |slower| {
        let step = move |rank, _| match rank {
            0 => training_step(Handicap { load_ns: 10 * MS, ..Handicap::default() }),
            _ => training_step(Handicap { slower, ..Handicap::default() }),
        };
        let summary = summary(&Cluster::new(2, STEPS, &step));
        of_kind(&summary, "slow_input").map(|finding| finding.saving_per_step_ns.unwrap() / MS)
    };
    assert!(matches!(input_saving(0), Some(7..=10)), "{:?}", input_saving(0));
    assert_eq!(input_saving(60), None);
}

#[test]
fn one_long_pause_in_another_rank_does_not_hide_what_a_fix_saves_in_every_step() {
    let step = |rank, step| match (rank, step) {
        (0, 20) => training_step(Handicap { host_ns: 2000 * MS, ..Handicap::default() }),
        (3, _) => training_step(Handicap { load_ns: 15 * MS, ..Handicap::default() }),
        _ => even(rank, step),
    };
    let summary = summary(&Cluster::new(4, STEPS, &step));
    let saving_ns = of_kind(&summary, "slow_input").unwrap().saving_per_step_ns.unwrap();
    assert!((12 * MS..16 * MS).contains(&saving_ns), "{saving_ns}");
}

#[test]
fn small_collectives_with_computation_between_them_are_taken_to_depend_on_each_other() {
    let step = |_, _| {
        let (compute, join) =
            (Action::Kernel { line: 1, ns: 100 * US, blocks: 100 }, Action::Join { line: 2 });
        let layer = [compute, Action::AllReduce { line: 2, bytes: 8192 }, join];
        let own = (4..8).map(|line| Action::Kernel { line, ns: 100 * US, blocks: 100 });
        layer.repeat(64).into_iter().chain(own).chain([Action::Wait { line: 3 }]).collect()
    };
    let summary = summary(&Cluster::new(4, STEPS, &step));
    assert!(of_kind(&summary, "exposed_communication").is_some());
    assert!(of_kind(&summary, "small_messages").is_none());
}

#[test]
fn a_collective_is_split_into_waiting_and_moving_at_the_links_bandwidth() {
    const BYTES: u64 = 300_000_000;
    let step = |rank: u32, _| {
        let work = Action::Kernel { line: 1, ns: (1 + u64::from(rank)) * MS, blocks: 100 };
        vec![
            work,
            Action::AllReduce { line: 2, bytes: BYTES },
            Action::Join { line: 2 },
            Action::Wait { line: 3 },
        ]
    };
    let cluster = Cluster::new(4, 10, &step);
    let moving_ns = LATENCY_NS + BYTES * 3 / 2 / BUS_BANDWIDTH;
    let query = "SELECT DISTINCT rank, waited_ns, moving_ns, round(bus_gb_per_s) FROM collectives JOIN processes USING (process) ORDER BY rank";
    let expected = (0..4).map(|rank| format!("{rank} {} {moving_ns} 99.0", (3 - rank) * MS));
    assert_eq!(rows_of(cluster.record().path(), query), Vec::from_iter(expected));

    let summary = summary(&cluster);
    let [total] = &summary.collectives[..] else { panic!("{:?}", summary.collectives) };
    assert_eq!((total.count, total.bytes), (10, Some(BYTES)));
    assert_eq!([total.waiting_ns, total.moving_ns], [Some(15 * MS), Some(10 * moving_ns)]);
    let exposed = of_kind(&summary, "exposed_communication").unwrap();
    assert!(exposed.saving_per_step_ns.unwrap().abs_diff(moving_ns) < moving_ns / 5, "{exposed:?}");
}

#[test]
fn many_small_collectives_save_what_one_large_one_would() {
    let job = |count: u64| {
        move |_, _| {
            let mut actions = vec![Action::Kernel { line: 1, ns: 5 * MS, blocks: 100 }];
            actions.extend(
                (0..count).map(|_| Action::AllReduce { line: 2, bytes: (1 << 20) / count }),
            );
            actions.extend([Action::Join { line: 2 }, Action::Wait { line: 3 }]);
            actions
        }
    };
    let (many, one) = (job(256), job(1));
    let [before, after] = [Cluster::new(4, STEPS, &many), Cluster::new(4, STEPS, &one)];
    let found = summary(&before);
    let finding = of_kind(&found, "small_messages").unwrap();
    assert_eq!(
        (&*finding.evidence, finding.location.as_ref().unwrap().line),
        ("256 a step of 4096 bytes", 2)
    );
    assert_eq!(major(&found)[0].kind, "small_messages");
    // No large message shows the link's bandwidth, so a low one is assumed.
    let real = 1.0 - after.wall_ns() as f64 / before.wall_ns() as f64;
    assert!((real - 0.15..real).contains(&finding.share_of_step.unwrap()), "{real} {finding:?}");
    assert!(of_kind(&summary(&after), "small_messages").is_none());
}

#[test]
fn after_a_hang_the_collective_is_named_with_who_entered_it_and_where_the_others_stand() {
    let step = |rank, step| match (rank, step) {
        (2 | 5, 6) => vec![Action::Hang { line: 77 }],
        (7, 6) => vec![Action::Hang { line: 88 }],
        _ => even(rank, step),
    };
    let hang = summary(&Cluster::new(8, 10, &step)).hang.unwrap();
    let line = |location: &Option<warplens_analysis::Location>| location.as_ref().unwrap().line;
    assert_eq!(
        (hang.name.as_deref(), hang.sequence, line(&hang.location)),
        (Some("all_reduce"), Some(25), 25)
    );
    assert_eq!(hang.entered, [0, 1, 3, 4, 6]);
    let absent: Vec<_> =
        hang.absent.iter().map(|it| (&it.ranks[..], line(&it.standing.location))).collect();
    assert_eq!(absent, [(&[7][..], 88), (&[2, 5], 77)]);
    assert!(summary(&Cluster::new(8, 10, &even)).hang.is_none());
}

//! Typed calls, stacks, allocations, spans, counters and samples.

use warplens_record::data::*;
use warplens_record::*;

use crate::program::Program;
use crate::rows;

/// `train.py:30` calls `model.py:8`, which calls an operator.
fn python_stack(program: &Program) -> Option<StackId> {
    let name = |text| Some(program.writer.intern(text));
    let frames = [
        (FrameKind::Python, name("main"), name("train.py"), Some(30)),
        (FrameKind::Python, name("forward"), name("model.py"), Some(8)),
        (FrameKind::Operator, name("aten::mm"), None, None),
    ];
    (1..).zip(frames).fold(None, |caller, (id, (kind, function, file, line))| {
        let (id, frame) = (StackId(id), StackFrame::Source { kind, function, file, line });
        program.writer.record(&Event::Stack(Stack { id, caller, frame }));
        Some(id)
    })
}

#[test]
fn samples_and_spans_lead_to_their_frames() {
    let program = Program::new();
    let (writer, stack) = (program.writer, python_stack(&program));
    let header = Header { start_ns: 50, duration_ns: 0, stack };
    writer.record(&Event::Timed(header, Timed::Sample { tid: 9, is_running: false }));
    let span = Timed::Span { category: writer.intern("operator"), name: writer.intern("aten::mm") };
    writer.record(&Event::Timed(Header { duration_ns: 7, ..header }, span));
    let query = "SELECT tid, time_ns, running, depth, kind, function, file, line
                 FROM samples JOIN frames USING (process, stack_id) ORDER BY depth";
    assert_eq!(
        rows(&program, query),
        [
            "9 50 0 0 operator aten::mm null null",
            "9 50 0 1 python forward model.py 8",
            "9 50 0 2 python main train.py 30"
        ]
    );
    let spans = "SELECT category, name, start_ns, end_ns, stack_id FROM spans";
    assert_eq!(rows(&program, spans), ["operator aten::mm 50 57 3"]);
    assert!(crate::analyse(&program).timeline().labels.iter().any(|it| it.name == "aten::mm"));
}

#[test]
fn a_counter_has_its_name_and_unit() {
    let program = Program::new();
    let (id, name, unit) = (CounterId(4), "clock".into(), "MHz".into());
    program.writer.record(&Timed::Count { counter: id, value: 1410.5 }.at(8));
    program.writer.record(&Event::Counter(Counter { id, name, unit, device: Some(1) }));
    assert_eq!(rows(&program, "SELECT * FROM counters"), ["1 1 clock MHz 8 1410.5"]);
}

#[test]
fn a_call_says_what_it_waits_for() {
    let program = Program::new();
    let (writer, id, event) = (program.writer, StreamId(2), EventHandle(77));
    let kind = StreamKind::NonBlocking;
    writer.record(&Event::Stream(DeviceStream { id, device: Some(0), number: Some(13), kind }));
    let call = |number, class| Call::new(CallId(number), writer.intern("f"), class);
    for call in [
        Call { stream: Some(id), event: Some(event), ..call(1, CallClass::RecordEvent) },
        Call { waits_for: Some(WaitTarget::Event(event)), ..call(2, CallClass::Wait) },
    ] {
        writer.record(&Timed::Call(call).lasting(5, 5));
    }
    assert_eq!(
        rows(&program, "SELECT * FROM call_details"),
        [
            "1 1 record_event 2 13 non_blocking 77 null null null",
            "1 2 wait null null null null event 77 null"
        ]
    );
}

#[test]
fn allocations_live_until_they_are_freed_and_a_pool_is_no_finding() {
    let churn = |kind| {
        let program = Program::new();
        let record = |function, change| {
            let change = MemoryChange { call: program.call(function), address: 1 << 40, change };
            program.writer.record(&Event::Data(DataEvent::Memory(change)));
        };
        let allocation =
            Allocation { bytes: 1 << 20, stack: None, by_openacc: false, kind, device: Some(0) };
        for _ in 0..3 {
            record("cuMemAlloc", Change::Allocated(allocation));
            record("cuMemFree", Change::Freed);
        }
        record("cuMemAlloc", Change::Allocated(allocation));
        program
    };
    let (plain, pool) = (churn(MemoryKind::Device), churn(MemoryKind::Pool));
    assert_eq!(
        rows(&pool, "SELECT kind, bytes, start_ns, end_ns FROM allocations LIMIT 2 OFFSET 2"),
        ["pool 1048576 1400 1600", "pool 1048576 1600 null"]
    );
    assert_eq!(rows(&plain, "SELECT kind FROM findings"), ["repeated_allocation"]);
    assert_eq!(rows(&pool, "SELECT kind FROM findings"), [""; 0]);
    assert_eq!(rows(&churn(MemoryKind::PinnedHost), "SELECT * FROM allocations"), [""; 0]);
}

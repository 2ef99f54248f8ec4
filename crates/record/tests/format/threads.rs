use std::collections::HashMap;
use std::sync::Barrier;

use super::*;

#[test]
fn threads_lose_nothing_and_keep_their_order_while_another_drains() {
    let directory = tempfile::tempdir().unwrap();
    let writer = writer(directory.path());
    let record = || (0..30_000).for_each(|number| writer.record(&numbered(number)));
    let threads: Vec<_> = (0..4).map(|_| std::thread::spawn(record)).collect();
    while !threads.iter().all(|thread| thread.is_finished()) {
        writer.flush();
        std::thread::yield_now();
    }
    writer.finish();

    let mut by_thread = HashMap::<u32, Vec<u64>>::new();
    only_stream(directory.path()).read(|tid, event| {
        if let Event::Timed(Header { start_ns, .. }, Timed::Overhead) = event {
            by_thread.entry(tid).or_default().push(start_ns);
        }
    });
    assert_eq!(by_thread.len(), 4);
    assert!(by_thread.values().all(|numbers| numbers.iter().copied().eq(0..30_000)));
}

#[test]
fn a_thread_drains_by_itself_when_the_spool_is_full() {
    let directory = tempfile::tempdir().unwrap();
    let writer = writer(directory.path());
    let notice = Event::Notice { text: "x".repeat(10_000) };
    (0..4000).for_each(|_| writer.record(&notice));
    let stream = only_stream(directory.path());
    assert!(stream.path.metadata().unwrap().len() > 20 << 20);
    writer.finish();
    assert_eq!(events(&stream).0.iter().filter(|event| **event == notice).count(), 4000);
}

#[test]
fn more_threads_than_chunks_lose_nothing() {
    const THREADS: u64 = 1100;
    static ALL_RECORDED: Barrier = Barrier::new(THREADS as usize);
    let directory = tempfile::tempdir().unwrap();
    let writer = writer(directory.path());
    let spawn = |number| {
        std::thread::spawn(move || {
            writer.record(&numbered(number));
            ALL_RECORDED.wait();
        })
    };
    let threads: Vec<_> = (0..THREADS).map(spawn).collect();
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    writer.flush();
    let (mut numbers, _) = numbers(&only_stream(directory.path()));
    writer.finish();
    numbers.sort();
    assert!(numbers.into_iter().eq(0..THREADS));
}

#[test]
fn destructors_can_record_and_so_can_anyone_after_the_end() {
    struct RecordsOnDrop(&'static Writer);
    impl Drop for RecordsOnDrop {
        fn drop(&mut self) {
            self.0.record(&numbered(1));
        }
    }
    thread_local!(static LAST: std::cell::OnceCell<RecordsOnDrop> = const { std::cell::OnceCell::new() });
    let directory = tempfile::tempdir().unwrap();
    let writer = writer(directory.path());
    let thread = std::thread::spawn(move || {
        LAST.with(|last| last.set(RecordsOnDrop(writer)).ok());
        writer.record(&numbered(0));
    });
    thread.join().unwrap();
    writer.record(&numbered(2));
    writer.finish();
    (3..5000).for_each(|number| writer.record(&numbered(number)));
    writer.finish();
    assert_eq!(numbers(&only_stream(directory.path())), ((0..5000).collect(), true));
}

#[test]
fn a_name_is_recorded_once() {
    let directory = tempfile::tempdir().unwrap();
    let writer = writer(directory.path());
    let [a, b, again] = ["a", "b", "a"].map(|text| writer.intern(text));
    writer.finish();
    assert!(a == again && a != b);
    let names = [(a, "a"), (b, "b")].map(|(id, text)| Event::Name { id, text: text.into() });
    assert_eq!(events(&only_stream(directory.path())).0.split_last().unwrap().1, names);
}

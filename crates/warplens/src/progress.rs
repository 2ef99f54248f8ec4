//! Shows that long work goes on: on stderr, only if that is a terminal, and never for quick work.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

const PATIENCE: Duration = Duration::from_millis(500);
const FRAME: Duration = Duration::from_millis(100);

/// For work of unknown length.
pub fn spin<T>(message: &'static str, work: impl FnOnce() -> T) -> T {
    show(message, || None, work)
}

/// `measure` gives the bytes done and their total. When all are done, only the clock goes on.
pub fn show<T>(
    message: &'static str,
    measure: impl Fn() -> Option<(u64, u64)> + Send,
    work: impl FnOnce() -> T,
) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let (_working, ended) = mpsc::channel::<()>();
    let goes_on = move |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    let draw = move || {
        let bar = ProgressBar::no_length().with_message(message);
        let mut pause = PATIENCE;
        while goes_on(std::mem::replace(&mut pause, FRAME)) {
            let amounts = measure().filter(|(done, total)| done < total);
            let template = match amounts {
                Some(_) => "{msg} {bar:30} {bytes} of {total_bytes}, {elapsed}",
                None => "{msg} {spinner} {elapsed}",
            };
            bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
            let (done, total) = amounts.unwrap_or_default();
            bar.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            });
        }
        bar.finish_and_clear();
    };
    thread::scope(move |scope| {
        let _working = _working;
        // The work matters more than its display.
        let _ = thread::Builder::new().spawn_scoped(scope, draw);
        work()
    })
}

//! A sink for unit tests, whose events can be read back.

use tempfile::TempDir;
use warplens_record::{Event, Recording, Settings, Timed, Writer};

use super::{Options, Sink, Sources, process};

pub struct TestSink {
    pub sink: &'static Sink,
    directory: TempDir,
}

impl TestSink {
    pub fn new(change: impl FnOnce(&mut Settings)) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let minimal =
            r#"{"directory": "", "exact": false, "probes": [], "kernels": [], "cupti": []}"#;
        let mut settings = serde_json::from_str(minimal).unwrap();
        change(&mut settings);
        let writer = Writer::create(directory.path(), &process::describe()).unwrap();
        let sink = Box::leak(Box::new(Sink::new(settings, Options::default(), writer)));
        Self { sink, directory }
    }

    pub fn sources(&self) -> Sources {
        Sources::new(self.sink)
    }

    /// Ends the recording, and returns all that the test put there except names.
    pub fn events(self) -> Vec<Event> {
        self.sink.writer.finish();
        let mut events = Vec::new();
        for stream in Recording::open(self.directory.path()).unwrap().streams {
            stream.read(|_, event| events.push(event));
        }
        events.retain(|event| !matches!(event, Event::Name { .. } | Event::Timed(_, Timed::End)));
        events
    }
}

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::UNIX_EPOCH;

use warplens_analysis::Profile;

use crate::program::{Program, access, shape};

fn with_a_finding_in(source: &Path) -> Program {
    let mut program = Program::new();
    program.source = Some(source.to_str().unwrap().into());
    program.exact("rows", shape(64, 256), Some(5000), &[access(2, "global_load", 512, 32, 4)]);
    program
}

#[test]
fn findings_and_the_page_quote_the_file_as_it_was_at_the_first_reading() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("rows.cu");
    fs::write(&source, "// first\n  sum += a[i * 32];\r\n").unwrap();
    File::open(&source).unwrap().set_modified(UNIX_EPOCH).unwrap();
    let program = with_a_finding_in(&source);
    let recording = program.finish();
    Profile::open(recording).unwrap();

    fs::write(&source, "// edited\n  sum += a[i];\n").unwrap();
    let profile = Profile::open(recording).unwrap();
    let summary = profile.summary();
    for location in [summary.findings[0].location.as_ref().unwrap(), &summary.lines[0].location] {
        assert_eq!(location.quote.as_deref(), Some("sum += a[i * 32];"));
    }
    assert!(!profile.source_text(source.to_str().unwrap()).unwrap().is_newer);
    let mut page = Vec::new();
    warplens_export::html(&profile, &mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    assert!(page.contains("a[i * 32]") && !page.contains("// edited"));
}

#[test]
fn only_regular_text_files_of_a_bounded_size_are_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("late"), b"// caf\xe9\n").unwrap();
    fs::write(path("binary"), b"\x7fELF\0").unwrap();
    fs::write(path("huge"), "x\n".repeat(2 << 20)).unwrap();
    warplens_testkit::succeed(Command::new("mkfifo").arg(path("pipe")));
    let saved = ["late", "binary", "huge", "pipe", "absent", "."].map(|name| {
        let program = with_a_finding_in(&path(name));
        let profile = Profile::open(program.finish()).unwrap();
        profile.source_text(path(name).to_str().unwrap()).map(|it| (it.text.clone(), it.is_newer))
    });
    assert_eq!(saved, [Some(("// caf\u{fffd}\n".into(), true)), None, None, None, None, None]);
}

//! The verbs `export` and `view`. What their files hold is tested where they are made.

#[path = "../../../export/tests/export/python.rs"]
pub mod python;

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use self::python::{Python, train};
use crate::program::{Program, shape};
use crate::{Finished, Sandbox, assert_has, finish};

fn program() -> Program {
    let program = Program::new();
    program.launch(&program.kernel("the_kernel"), shape(1, 32), false, Some(1000));
    program
}

fn holds(file: &[u8], part: &str) -> bool {
    file.windows(part.len()).any(|window| window.eq_ignore_ascii_case(part.as_bytes()))
}

#[test]
fn each_format_replaces_the_file_with_one_that_names_the_kernel() {
    let (sandbox, program) = (Sandbox::new(), program());
    let directory = program.finish().to_str().unwrap();
    for (format, start) in
        [("html", "<!doctype html"), ("perfetto", "\n"), ("sqlite", "SQLite format 3")]
    {
        fs::write(sandbox.path("out"), "old").unwrap();
        let export = sandbox.warplens(&["export", directory, "--format", format, "-o", "out"]);
        assert_eq!((export.code, export.stderr), (Some(0), String::new()));
        let file = fs::read(sandbox.path("out")).unwrap();
        assert!(holds(&file[..start.len()], start) && holds(&file, "the_kernel"), "{format}");
    }
    let piped = sandbox.warplens(&["export", directory, "--format", "html", "-o", "/dev/stdout"]);
    assert_has(&piped.stdout, "the_kernel");
}

#[test]
fn a_failed_export_loses_nothing() {
    let (sandbox, program) = (Sandbox::new(), program());
    let manifest = program.finish().join("warplens.json");
    fs::write(sandbox.path("out"), "old").unwrap();
    let [directory, manifest] = [program.finish(), &manifest].map(|path| path.to_str().unwrap());
    for (from, to, fix) in [
        ("absent", "out", "give the directory"),
        (directory, "absent/out", "a writable directory"),
        (directory, ".", "a writable directory"),
        (directory, manifest, "choose another"),
    ] {
        let export = sandbox.warplens(&["export", from, "--format", "html", "-o", to]);
        assert_eq!(export.code, Some(1));
        assert_has(&export.stderr, fix);
    }
    assert_eq!(fs::read(sandbox.path("out")).unwrap(), b"old");
    assert!(fs::read(manifest).unwrap().starts_with(b"{"));
}

fn folded(recording: &std::path::Path, format: &str) -> Finished {
    let directory = recording.to_str().unwrap();
    Sandbox::new().warplens(&["export", directory, "--format", format, "-o", "/dev/stdout"])
}

#[test]
fn folded_stacks_give_gpu_time_or_host_samples() {
    let (sandbox, program) = (Sandbox::new(), Program::new());
    train(&program, &sandbox.path(""));
    let block = "main (train.py:16);_call_impl (module.py:1750);nn.Module: Block";
    assert_eq!(
        Vec::from_iter(folded(program.finish(), "folded").stdout.lines()),
        [
            format!(
                "{block};forward (train.py:10);aten::gelu;elementwise<GeluCUDAKernelImpl> 1000000"
            ),
            format!("{block};forward (train.py:9);aten::mm;backward;aten::mm;gemm 4000000"),
            format!("{block};forward (train.py:9);aten::mm;gemm 2000000"),
        ]
    );
    let load = "main (train.py:15);get (queue.py:171)";
    let host = folded(program.finish(), "folded-host").stdout;
    assert_eq!(host, format!("{load} 20000000\n{load};(blocked) 20000000\n"));

    let empty = folded(self::program().finish(), "folded-host");
    assert_eq!((empty.code, &*empty.stdout), (Some(0), ""));
    assert_has(&empty.stderr, "was not sampled");
}

#[test]
fn folded_stacks_are_summed_keep_their_separators_and_tell_processes_apart() {
    let [first, second] = [1, 2].map(|factor| {
        let program = Program::new();
        let (python, kernel) = (Python::new(&program), program.kernel("k"));
        for size in [8, 16] {
            let frames =
                [python.line("a;b\r\nc", "f.py", 1), python.operator("aten::relu", &[[size, 8]])];
            python.launch(python.stack(None, &frames), &kernel, Some(factor * 100));
        }
        program
    });
    let stack = "a,b  c (f.py:1);aten::relu;k";
    assert_eq!(folded(first.finish(), "folded").stdout, format!("{stack} 200\n"));

    let files = fs::read_dir(second.finish()).unwrap().map(|file| file.unwrap().path());
    for stream in files.filter(|path| path.extension().is_some_and(|it| it == "stream")) {
        fs::copy(&stream, first.finish().join(stream.file_name().unwrap())).unwrap();
    }
    let both = folded(first.finish(), "folded").stdout;
    assert_eq!(both, format!("process 1;{stack} 200\nprocess 2;{stack} 400\n"));
}

fn view(sandbox: &Sandbox, program: &Program, variables: &[(&str, &str)]) -> Finished {
    let mut command = sandbox.command(&["view", program.finish().to_str().unwrap()]);
    let viewed = finish(command.env_clear().envs(variables.iter().copied()));
    assert_eq!(viewed.code, Some(0));
    assert!(holds(&fs::read(viewed.stdout.trim_end()).unwrap(), "the_kernel"));
    viewed
}

#[test]
fn view_starts_a_browser_unless_none_could_be_seen() {
    let (sandbox, program) = (Sandbox::new(), program());
    let source = "#include <unistd.h>\nint main(int n, char **file) { return symlink(file[1], \"opened\"); }";
    sandbox.compile("xdg-open", source, &[]);
    let path = sandbox.path("");
    let (path, display) = (("PATH", path.to_str().unwrap()), ("DISPLAY", ":9"));
    let remote = view(&sandbox, &program, &[path, display, ("SSH_CONNECTION", "a 1 b 22")]);
    assert_has(&remote.stderr, "over SSH");
    assert_has(&view(&sandbox, &program, &[path]).stderr, "no display");
    assert_has(&view(&sandbox, &program, &[path, ("BROWSER", "absent")]).stderr, "set BROWSER");
    assert!(!sandbox.path("opened").exists());

    for variable in [display, ("BROWSER", "xdg-open")] {
        let viewed = view(&sandbox, &program, &[path, variable]);
        let opened = (0..3000).find_map(|_| {
            std::thread::sleep(Duration::from_millis(10));
            fs::read_link(sandbox.path("opened")).ok()
        });
        assert_eq!(opened.unwrap().to_str(), Some(viewed.stdout.trim_end()));
        fs::remove_file(sandbox.path("opened")).unwrap();
    }
}

#[test]
fn view_never_writes_through_a_link_and_does_without_the_recordings_directory() {
    let (sandbox, program) = (Sandbox::new(), program());
    let page = program.finish().join("warplens.html");
    fs::write(sandbox.path("precious"), "old").unwrap();
    symlink(sandbox.path("precious"), &page).unwrap();
    view(&sandbox, &program, &[]);
    assert_eq!(fs::read(sandbox.path("precious")).unwrap(), b"old");

    fs::remove_file(&page).and_then(|()| fs::create_dir(&page)).unwrap();
    let temporary = sandbox.path("");
    let temporary = temporary.to_str().unwrap();
    assert!(view(&sandbox, &program, &[("TMPDIR", temporary)]).stdout.starts_with(temporary));
}

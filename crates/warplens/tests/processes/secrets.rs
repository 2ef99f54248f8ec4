//! Credentials on a command line reach no file.

use crate::{Sandbox, assert_has};

#[test]
fn credentials_are_masked_before_anything_is_recorded() {
    let sandbox = Sandbox::new();
    sandbox.compile("cc", "marks.c", "-o marks");
    let arguments = "--token=hunter2 --password hunter2 https://me:hunter2@host/data --rate=3 1";
    let run = sandbox.run(&format!(
        "warplens run -o out env API_KEY=hunter2 sh -xc \"$@\" - ./marks {arguments}"
    ));
    assert_has(&run.stderr, &format!("./marks {arguments}"));
    for format in ["html", "perfetto", "sqlite"] {
        sandbox.run(&format!("warplens export out --format {format} -o out/{format}"));
    }
    assert_eq!(sandbox.run("grep -rl hunter2 out").stdout, "");
    assert_eq!(
        sandbox.rows("out", "select command from processes"),
        ["./marks --token=*** --password *** https://***@host/data --rate=3 1"]
    );
}

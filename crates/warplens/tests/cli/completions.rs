use std::process::Command;

use crate::{Sandbox, finish};

#[test]
fn bash_completes_verbs_and_flags() {
    let script = Sandbox::new().warplens(&["completions", "bash"]).stdout;
    let complete = |words: &str| {
        let ask = format!(
            "COMP_WORDS=(warplens {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _warplens warplens ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        finish(Command::new("bash").arg("-c").arg(format!("{script}\n{ask}"))).stdout
    };
    assert_eq!(complete("di"), "diff\n");
    assert_eq!(complete("diff --fa"), "--fail-above\n");
}

//! What OpenACC's runtime is told: to load the agent, after the user's own tools.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use warplens_record::data::TOOLS_VARIABLE;

use crate::terminal;

pub fn install(command: &mut Command, agent: &Path, tools: &[PathBuf]) {
    let join = |items: Vec<OsString>| items.join(";".as_ref());
    for variable in ["ACC_PROFLIB", "PGI_ACC_PROFLIB"] {
        let own = env::var_os(variable).filter(|list| !list.is_empty());
        command.env(variable, join(own.into_iter().chain([agent.into()]).collect()));
    }
    let tools: Vec<_> = tools.iter().filter_map(|tool| find(tool)).collect();
    if tools.is_empty() {
        command.env_remove(TOOLS_VARIABLE);
    } else {
        command.env(TOOLS_VARIABLE, join(tools));
    }
}

/// The program may change its directory. A bare name that is no file here is the loader's to find.
fn find(tool: &Path) -> Option<OsString> {
    let problem = match tool.canonicalize() {
        Ok(path) if path.as_os_str().as_bytes().contains(&b';') => "its path has a `;`".into(),
        Ok(path) => return Some(path.into()),
        Err(_) if tool.parent() == Some(Path::new("")) => return Some(tool.into()),
        Err(error) => error.to_string(),
    };
    terminal::warn(format!(
        "cannot load the OpenACC tool {}: {problem}; check --acc-tool",
        tool.display()
    ));
    None
}

//! Compiled twins on disk, so that a second run does not wait for the compiler.

use std::ffi::CString;
use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::path::Path;
use std::time::SystemTime;

use twox_hash::XxHash3_128;

use super::Prober;
use super::Reason;
use crate::cuda::Context;
use crate::driver;
use crate::guest::{OrLog, debug};

/// The compiler runs inside the program, and takes a hundred times the text's size in memory.
const MAX_PTX_BYTES: usize = 24 << 20;

pub fn compile(
    prober: &Prober,
    context: &Context,
    ptx: &str,
    level: Option<u32>,
) -> Result<Vec<u8>, Reason> {
    if ptx.len() > MAX_PTX_BYTES {
        return Err("with probes its PTX is larger than 24 MiB: choose fewer with `--probe`".into());
    }
    let device = &context.device;
    let key = format!(
        "{:?} {} {} {level:?}\n{ptx}",
        driver::version().ok(),
        device.name,
        device.architecture
    );
    let name = format!("{:032x}", XxHash3_128::oneshot(key.as_bytes()));
    let directory = prober.sink.settings.cache.as_deref();
    if let Some(compiled) = directory.and_then(|directory| read(&directory.join(&name))) {
        return Ok(compiled);
    }
    let text = CString::new(ptx).map_err(|_| "its PTX holds a NUL byte")?;
    let compiled = driver::compile(&text, level)
        .map_err(|cause| format!("the probed build does not compile: {cause}"))?;
    if let Some(directory) = directory {
        // Without a cache the next run is only slower.
        write(directory, &name, &compiled).or_log("cache a probed build");
    }
    Ok(compiled)
}

/// An entry ends with its hash: the driver must never be given a damaged image.
fn read(path: &Path) -> Option<Vec<u8>> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        opened => opened.or_log("open a cached build")?,
    };
    let mut entry = Vec::new();
    file.read_to_end(&mut entry).or_log("read a cached build")?;
    // The command removes the entries that have gone unused for longest.
    file.set_modified(SystemTime::now()).or_log("mark a cached build as used");
    match entry.split_last_chunk() {
        Some((compiled, hash)) if XxHash3_128::oneshot(compiled).to_le_bytes() == *hash => {
            Some(compiled.to_vec())
        }
        _ => {
            debug!("the cached build {} is damaged", path.display());
            None
        }
    }
}

fn write(directory: &Path, name: &str, compiled: &[u8]) -> std::io::Result<()> {
    std::fs::create_dir_all(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(compiled)?;
    file.write_all(&XxHash3_128::oneshot(compiled).to_le_bytes())?;
    file.persist(directory.join(name))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_read_back_only_if_it_is_whole() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("entry");
        assert_eq!(read(&path), None);
        write(directory.path(), "entry", b"machine code").unwrap();
        assert_eq!(read(&path).unwrap(), b"machine code");
        let whole = std::fs::read(&path).unwrap();
        for damaged in [&whole[1..], &whole[..3]] {
            std::fs::write(&path, damaged).unwrap();
            assert_eq!(read(&path), None);
        }
    }
}

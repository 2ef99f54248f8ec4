use std::collections::BTreeSet;
use std::fs::read;
use std::process::Command;

use tempfile::TempDir;
use warplens_ptx::analysis::LineTable;
use warplens_ptx::extract::{self, AssemblerOptions};
use warplens_testkit::{nvcc, other_cuda_versions, repository, succeed};

use crate::{module, with_body};

fn build(flags: &[&str]) -> Vec<u8> {
    let directory = TempDir::new().unwrap();
    nvcc(&repository("workloads/patterns.cu"), &directory.path().join("out"), flags);
    read(directory.path().join("out")).unwrap()
}

/// A fatbin with one PTX entry.
pub fn fatbin(text: &str, with_lz4: bool) -> Vec<u8> {
    let payload = if with_lz4 { lz4_flex::compress(text.as_bytes()) } else { text.into() };
    let mut header = [0u64; 8];
    header[0] = 1 | 64 << 32;
    (header[1], header[2], header[3]) = (payload.len() as u64, payload.len() as u64, 90 << 32);
    (header[5], header[7]) = (if with_lz4 { 0x2000 } else { 0 }, text.len() as u64);
    let start = [0x0010_0001_BA55_ED50, 64 + payload.len() as u64];
    start.into_iter().chain(header).flat_map(u64::to_le_bytes).chain(payload).collect()
}

#[test]
fn only_the_running_architectures_ptx_matches() {
    let image = build(&[
        "-fatbin",
        "-gencode=arch=compute_75,code=compute_75",
        "-gencode=arch=compute_90,code=compute_90",
        "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]",
        "-O3",
        "-Xptxas=-O1,--fmad=false",
    ]);
    let targets = |wanted, device| -> Vec<_> {
        let found = extract::matching(&image, wanted, device).unwrap();
        found.iter().map(|ptx| module(&ptx.text).target.architecture.to_string()).collect()
    };
    assert_eq!(targets(90, 90), ["sm_90a"]);
    assert_eq!(targets(90, 100), ["sm_90"]);
    assert_eq!(targets(75, 86), ["sm_75"]);
    assert_eq!(targets(80, 86), [""; 0]);
    let options =
        AssemblerOptions { optimisation_level: Some(1), never_fuses: true, ..Default::default() };
    assert_eq!(extract::matching(&image, 90, 90).unwrap()[0].options, options);
}

#[test]
fn a_cubins_accesses_get_the_lines_that_its_ptx_had() {
    let access_lines = |flag| {
        let module = module(&extract::all(&build(&[flag]))[0].as_ref().unwrap().text);
        assert!(module.files().next().unwrap().path().ends_with("workloads/patterns.cu"));
        let mut lines = Vec::new();
        for kernel in module.kernels() {
            let table = LineTable::new(kernel);
            let accesses = kernel
                .instructions()
                .filter(|(_, access)| access.has("global") || access.has("shared"));
            let accesses = accesses.filter(|(_, access)| access.access().is_some());
            lines.extend(accesses.map(|(position, _)| {
                table.lines_at(position).map(|at| at.line).collect::<Vec<_>>()
            }));
        }
        lines
    };
    let expected = access_lines("-ptx");
    assert_eq!(expected.len(), 30);
    assert_eq!(access_lines("-cubin"), expected);
}

#[test]
fn a_damaged_fatbin_says_where_and_the_next_is_still_read() {
    let mut damaged = fatbin("first", true);
    damaged[16 + 8] = 0xff;
    let found = extract::all(&[damaged, fatbin("second", true)].concat());
    assert_eq!(
        found[0].as_ref().unwrap_err().to_string(),
        "at byte 16: a fatbin entry has impossible sizes"
    );
    assert_eq!(found[1].as_ref().unwrap().text, "second");
}

#[test]
fn a_small_entry_cannot_claim_a_gibibyte() {
    let densest = "a".repeat(1 << 20);
    assert!(extract::all(&fatbin(&densest, true))[0].as_ref().unwrap().text == densest);
    let mut boastful = fatbin("text", true);
    boastful[16 + 56..][..8].copy_from_slice(&(1u64 << 30).to_le_bytes());
    let error = extract::all(&boastful).remove(0).unwrap_err();
    assert!(error.message.ends_with("it claims an impossible size"), "{error}");
}

#[test]
fn entries_that_were_compressed_together_are_found_with_their_options() {
    let directory = TempDir::new().unwrap();
    let mut fatbinary = Command::new(other_cuda_versions().join("cu13/bin/fatbinary"));
    fatbinary.current_dir(&directory).args(["--concat", "--create=out", "--cmdline=-dlcm=cg"]);
    let texts = [75, 80, 90].map(|architecture| {
        let text = with_body("ret;").replace("sm_90", &format!("sm_{architecture}"));
        std::fs::write(directory.path().join(format!("{architecture}.ptx")), &text).unwrap();
        fatbinary.arg(format!("--image3=kind=ptx,sm={architecture},file={architecture}.ptx"));
        text
    });
    succeed(&mut fatbinary);
    let image = read(directory.path().join("out")).unwrap();
    assert_eq!(image[16..18], [0, 1], "the first entry holds the others");

    assert_eq!(extract::all(&image).len(), 3);
    for (architecture, text) in [75, 80, 90].into_iter().zip(texts) {
        let found = extract::matching(&image, architecture, 90).unwrap().remove(0);
        assert_eq!(module(&found.text).to_string(), module(&text).to_string());
        assert_eq!(found.options.loads.default, Some("cg"));
    }
    for place in 16..image.len() {
        let mut damaged = image.clone();
        damaged[place] ^= 0xff;
        assert!(extract::all(&damaged).len() <= 256, "byte {place}");
    }
}

#[test]
fn an_instruction_has_the_lines_that_it_was_inlined_through() {
    let directory = TempDir::new().unwrap();
    let (source, output) = (directory.path().join("two.cu"), directory.path().join("out"));
    let text = "__device__ void put(int* out) { *out = 1; }\n\
                extern \"C\" __global__ void first(int* out) { put(out); }\n\
                extern \"C\" __global__ void second(int* out) { *out = 2; }\n";
    std::fs::write(&source, text).unwrap();
    nvcc(&source, &output, &["-cubin"]);
    let table = extract::SourceLines::read(&read(&output).unwrap()).unwrap();
    let lines = |function| -> BTreeSet<Vec<_>> {
        let frames = (0..6).map(|index| table.frames(function, 16 * index));
        frames.map(|frames| frames.iter().map(|frame| frame.1).collect()).collect()
    };
    assert_eq!(lines("first"), [vec![1, 2], vec![2]].into());
    assert_eq!(lines("second"), [vec![3]].into());
    assert!(table.frames("first", 0)[0].0.ends_with("/two.cu"));
    assert!(table.frames("second", 1 << 20).is_empty() && table.frames("third", 0).is_empty());

    nvcc(&source, &output, &["-cubin", "-O3"]);
    assert!(!extract::SourceLines::are_in(&read(&output).unwrap()));
}

//! Stand-ins for NVIDIA's libraries, which the sandbox's library path finds first.

use std::fs;
use std::process::Command;

use crate::Sandbox;

impl Sandbox {
    pub fn compile(&self, output: &str, source: &str, flags: &[&str]) {
        let (file, output) = (self.path("source.c"), self.path(output));
        fs::create_dir_all(output.parent().unwrap()).unwrap();
        fs::write(&file, source).unwrap();
        assert!(
            Command::new("cc")
                .args(flags)
                .arg(file)
                .arg("-o")
                .arg(output)
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn library(&self, name: &str, source: &str) {
        self.compile(name, source, &["-shared", "-fPIC"]);
    }

    pub fn without_driver(&self) {
        self.library("libcuda.so.1", "int not_a_driver;");
    }

    pub fn with_driver(&self, gpus: u32) {
        let source = format!(
            r#"#include <string.h>
            int cuDriverGetVersion(int *version) {{ *version = 13000; return 0; }}
            int cuInit(unsigned flags) {{ return {gpus} ? 0 : 100; }}
            int cuDeviceGetCount(int *count) {{ *count = {gpus}; return 0; }}
            int cuDeviceGet(int *device, int ordinal) {{ *device = ordinal; return 0; }}
            int cuDeviceGetName(char *name, int size, int device) {{ strcpy(name, "Test GPU"); return 0; }}"#
        );
        self.library("libcuda.so.1", &source);
    }
}

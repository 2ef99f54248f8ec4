unsafe extern "C" {
    fn cudaMalloc(pointer: *mut usize, bytes: usize) -> i32;
}

#[inline(always)]
fn prepare() -> Vec<i32> {
    (0..1).map(|_| unsafe { cudaMalloc(&mut 0, 64) }).collect() // allocated
}

fn main() {
    assert_eq!(prepare(), [0]);
}

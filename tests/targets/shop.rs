// Rust has its own mangling, and nests functions in DWARF namespaces.
use std::hint::black_box;

mod queue {
    use super::black_box;

    #[inline(never)]
    fn take() {
        println!("ready");
        std::thread::park(); // in shop::queue::take
        black_box(1);
    }

    #[inline(never)]
    pub fn serve() {
        take(); // in shop::queue::serve
        black_box(2);
    }
}

fn main() {
    queue::serve();
    black_box(3);
}
